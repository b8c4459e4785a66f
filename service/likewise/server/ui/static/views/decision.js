// One recorded decision: what was answered, on what evidence, and what happened in the end.

import { recordOutcome, tryCase } from "../actions.js";
import { h } from "../dom.js";
import { held, state, update } from "../state.js";
import { moment } from "../words.js";
import { reasonsCard, verdictCard } from "./answer.js";
import { neighborsCard } from "./neighbors.js";
import {
  button,
  card,
  dimmed,
  form,
  keepButtons,
  labelInput,
  note,
  progress,
  taskFault,
  tick,
} from "./parts.js";

function outcomeForm() {
  const { outcome, task, model } = state;
  if (!model.access.write) return note("Recording an outcome needs the write key.");
  const set = (change) => update({ outcome: { ...outcome, ...change } });
  return form(
    { class: "stack" },
    recordOutcome,
    h(
      "div",
      { class: "field" },
      h("label", { for: "truth" }, "What happened"),
      h(
        "div",
        { class: "control" },
        labelInput(outcome.label, (label) => set({ label }), "truth"),
      ),
    ),
    h(
      "label",
      { class: "check" },
      tick(outcome.learn, (learn) => set({ learn })),
      "Let the model learn this case",
    ),
    h("button", { class: "primary", "aria-disabled": task?.busy && "true" }, "Record outcome"),
    taskFault("outcome"),
  );
}

function outcomeCard({ outcome }) {
  const known =
    outcome &&
    `Recorded as “${state.words.outcome(outcome.label)}” on ${moment(outcome.time)}.${outcome.learned ? " The model has learnt it." : ""}`;
  return card(
    "truth",
    "Outcome",
    null,
    h("p", { id: "known", class: outcome && "banner done", role: "status" }, known),
    outcomeForm(),
  );
}

function detailsCard({ features }) {
  const { words } = state;
  const entry = ([name, cell]) =>
    h("div", {}, h("dt", {}, words.name(name)), h("dd", {}, words.cell(name, cell)));
  const again = button("Try this case", () => tryCase(features), { class: "plain" });
  return card(
    "details",
    "Details used",
    again,
    h("dl", { class: "details" }, Object.entries(features).map(entry)),
  );
}

function content({ data: { record, rows }, fresh }) {
  const older = record.model.version !== state.model.version ? ", which is no longer in service" : "";
  const explained = record.reasons && reasonsCard(record);
  return [
    h(
      "div",
      {},
      h("h2", { id: "record-title" }, record.id == null ? "Decision" : `Decision for ${record.id}`),
      note(`${record.decision} · ${moment(record.time)} · version ${record.model.version}${older}`),
    ),
    verdictCard(record),
    h("div", { class: "pair" }, explained || detailsCard(record), outcomeCard(record)),
    explained && detailsCard(record),
    dimmed(fresh, neighborsCard(record, rows)),
  ];
}

export function decisionView() {
  const decision = held("decision");
  return h(
    "div",
    { id: "decision-view", class: "stack sheet" },
    h(
      "div",
      { class: "toolbar" },
      h("a", { href: "#decisions", class: "back" }, "← Decisions"),
      keepButtons(decision.fresh),
    ),
    progress(decision, "Fetching the decision…"),
    decision.data && h("div", { class: "stack" }, content(decision)),
  );
}
