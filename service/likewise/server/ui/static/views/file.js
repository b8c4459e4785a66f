// A dropped file goes to the service whole, and comes back as a CSV with its answers.

import { download, scoreFile } from "../actions.js";
import { h } from "../dom.js";
import { state, update } from "../state.js";
import { button, card, menu, note, progress, taskFault } from "./parts.js";

const READING = {
  decimal: [
    "Decimal mark",
    [
      [".", "Point: 2.5"],
      [",", "Comma: 2,5"],
    ],
  ],
  date_order: [
    "Order of dates",
    [
      ["dmy", "Day first"],
      ["mdy", "Month first"],
    ],
  ],
};

function option([name, [title, values]]) {
  const set = (value) => update({ reading: { ...state.reading, [name]: value } });
  const input = menu(state.reading[name] ?? "", [["", "Work it out"], ...values], set, { id: name });
  return h(
    "div",
    { class: "field" },
    h("label", { for: name }, title),
    h("div", { class: "control" }, input),
  );
}

function onchange({ target }) {
  if (target.files.length) scoreFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
}

export function fileView() {
  const { model, scored, task } = state;
  const again = () => button("Download again", () => download(scored.blob, scored.name), { class: "plain" });
  return h(
    "div",
    { id: "file-view", class: "stack sheet" },
    card(
      "file",
      "Score a file",
      null,
      note(
        "You get the same rows back as a CSV, each with its answer and its neighbours' row numbers. No decision is recorded.",
      ),
      h(
        "label",
        { id: "drop" },
        h("strong", {}, "Drop a file here, or choose one"),
        h("span", { class: "quiet" }, "CSV or TSV. Save a workbook as CSV first."),
        h("input", { type: "file", class: "unseen", onchange }),
      ),
      progress({ fresh: !task?.busy }, "Scoring the file…"),
      taskFault("score"),
      h(
        "p",
        { id: "scored", class: scored && "banner done", role: "status" },
        scored && [`Saved as ${scored.name}. `, again()],
      ),
      h("div", { class: "cells" }, Object.entries(READING).map(option)),
    ),
    card(
      "needed",
      "Columns that the file needs",
      null,
      h(
        "ul",
        { class: "names" },
        model.columns.map(({ name }) => h("li", {}, name)),
      ),
    ),
  );
}
