// The frame around every view: the masthead, the tabs, and the one entry for the key.

import { byId, h } from "../dom.js";
import { catchUp, enterKey, forgetKey } from "../loader.js";
import { offeredViews } from "../needs.js";
import { showDocument } from "../paper.js";
import { held, state, update } from "../state.js";
import { figure } from "../words.js";
import { caseView } from "./case.js";
import { decisionView } from "./decision.js";
import { dialog } from "./dialogs.js";
import { fileView } from "./file.js";
import { button, fault, form, note, progress, textBox } from "./parts.js";
import { queueView } from "./queue.js";
import { scoresView } from "./scores.js";

function reportView() {
  const report = held("report");
  const sheet = report.data && h("div", { id: "report", after: (host) => showDocument(host, report.data) });
  return h("div", { id: "report-view" }, progress(report, "Fetching the report…"), sheet);
}

const VIEWS = {
  case: ["Try a case", caseView],
  decisions: ["Decisions", () => (state.decision ? decisionView() : queueView())],
  scores: ["Real scores", scoresView],
  file: ["Score a file", fileView],
  report: ["Report", reportView],
};

function gate({ typed, problem, optional }) {
  const type = (text) => update({ gate: { ...state.gate, typed: text } });
  const after = (input) => document.activeElement === document.body && input.focus();
  const submit = () => enterKey().then(() => (state.gate ? byId("key").select() : byId("view").focus()));
  return form(
    { id: "gate", class: "card gate" },
    submit,
    h("h2", {}, optional ? "Enter the write key" : "Enter the service's key"),
    note(
      optional
        ? "The write key lets you record outcomes, and correct or erase rows."
        : "The page and the report show past cases, so they need the full key or the write key.",
    ),
    h("label", { for: "key" }, "API key"),
    textBox(typed, type, { id: "key", type: "password", "aria-describedby": "key-problem", after }),
    fault(problem, "key-problem"),
    h("button", { class: "primary" }, "Continue"),
    optional && button("Cancel", () => update({ gate: null })),
    note("The key is forgotten when you leave or reload the page."),
  );
}

function masthead({ model, key, gate, view }) {
  const revision = model?.revision ? `, revision ${model.revision}` : "";
  const tab = (name) => h("a", { href: `#${name}`, "aria-current": name === view && "page" }, VIEWS[name][0]);
  const open = model && !gate;
  const askForWriteKey = () => update({ gate: { typed: "", optional: true } });
  return h(
    "header",
    { class: "masthead" },
    h(
      "span",
      { class: "brand" },
      h("img", { src: "static/icon.svg", alt: "", width: 26, height: 26 }),
      "Likewise",
    ),
    h("h1", {}, model?.name ?? "Decisions, explained"),
    h(
      "span",
      { id: "model-facts" },
      model && `Version ${model.version}${revision} · ${figure(model.rows)} past cases`,
    ),
    h(
      "span",
      { class: "account" },
      open && model.access.writable && !model.access.write && button("Enter write key", askForWriteKey),
      open && key && button("Forget key", forgetKey),
      h("a", { href: "docs" }, "API reference"),
    ),
    open && h("nav", { "aria-label": "Views" }, offeredViews(model).map(tab)),
  );
}

function content({ model, view, outage }) {
  if (!model)
    return !outage && h("p", { class: "progress", role: "status" }, "Asking the service for its model…");
  if (offeredViews(model).includes(view)) return VIEWS[view][1]();
  return h(
    "p",
    { class: "card gate" },
    view === "report"
      ? "This version has no report."
      : "This service has no such view. Decisions need --log-decisions.",
  );
}

export function shell() {
  const again = button("Try again", catchUp, { class: "plain" });
  const dismiss = button("Dismiss", () => update({ lateFailure: "" }), { class: "plain" });
  // The report brings a <main> of its own.
  const tag = state.needs.report ? "div" : "main";
  return [
    masthead(state),
    state.outage &&
      h("p", { id: "problem", class: "banner problem", role: "alert" }, state.outage, " ", again),
    state.lateFailure &&
      h("p", { id: "late", class: "banner problem", role: "alert" }, state.lateFailure, " ", dismiss),
    h(tag, { id: "view", tabindex: -1 }, state.gate ? gate(state.gate) : content(state)),
    dialog(),
  ];
}
