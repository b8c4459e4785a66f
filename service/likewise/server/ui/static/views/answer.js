// The parts of an answer that hold no row: the verdict, the reasons and the changes.

import { applyChange, undoChange } from "../actions.js";
import { h } from "../dom.js";
import { state } from "../state.js";
import { bar, chances } from "./chances.js";
import { button, card, chip, marked, note } from "./parts.js";

export function verdictCard(record) {
  const { words, model } = state;
  const review = record.review
    ? chip("Needs review", "review", "status")
    : chip("No review needed", "clear", "status");
  const trial = model.access.decisions && !record.decision && chip("Trial, not recorded");
  return h(
    "section",
    { id: "verdict", class: "card", "aria-labelledby": "subject" },
    h(
      "div",
      {},
      h("h2", { id: "subject", class: "eyebrow" }, words.subject),
      h(
        "p",
        { class: "verdict" },
        h("strong", { id: "outcome" }, words.heading(record.prediction)),
        review,
        trial,
      ),
      h("p", { id: "summary" }, record.summary),
    ),
    chances(record),
    record.warnings.length > 0 &&
      h(
        "ul",
        { id: "warnings", class: "banner", "aria-label": "Warnings" },
        record.warnings.map((text) => h("li", {}, text)),
      ),
  );
}

function reason({ column, value, effect, text, code, words: telling }, largest) {
  const { words } = state;
  const size = words.regression
    ? words.outcome(Math.abs(effect), 2)
    : `${Math.round(Math.abs(effect) * 100)} pts`;
  const amount = h("span", { class: "amount" }, effect ? (effect < 0 ? "−" : "+") + size : "–");
  return h(
    "li",
    {},
    h(
      "div",
      { class: "reason" },
      h("strong", {}, words.name(column), code && [" ", chip(code)]),
      bar(Math.abs(effect) / largest, effect > 0),
      amount,
    ),
    h("p", {}, text),
    telling?.length > 0 && h("blockquote", {}, marked(String(value), telling)),
  );
}

export function reasonsCard({ reasons, reasons_note }) {
  const largest = Math.max(0, ...reasons.map(({ effect }) => Math.abs(effect))) || 1;
  const meaning = state.words.regression
    ? "Each figure is how far that detail moves the answer."
    : "Each figure is the support for this answer, in points, that is lost without that detail.";
  return card(
    "reasons",
    "Main reasons",
    null,
    h(
      "ol",
      { id: "reasons" },
      reasons.map((each) => reason(each, largest)),
    ),
    note(reasons.length ? meaning : reasons_note),
  );
}

// The second click of a double click may land on the next answer's change.
const once = (act) => (event) => event.detail > 1 || act();

export function changesCard({ changes, changes_note }) {
  const item = ({ text, features }) =>
    h(
      "li",
      {},
      button(
        [h("span", {}, text), h("span", { class: "action" }, "Apply")],
        once(() => applyChange(features)),
      ),
    );
  return card(
    "changes",
    "What would change the answer",
    state.undo.length > 0 && button("Undo", once(undoChange), { class: "plain" }),
    h("ul", { id: "changes" }, changes.map(item)),
    note(changes_note, "changes-note"),
  );
}
