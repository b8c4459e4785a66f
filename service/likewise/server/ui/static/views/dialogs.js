// The confirmations before a decision is made, or a row is corrected or erased.

import { correctRow, eraseRow, makeDecision } from "../actions.js";
import { h } from "../dom.js";
import { entryOf } from "../question.js";
import { state, update } from "../state.js";
import { rowName } from "../words.js";
import { field } from "./form.js";
import { button, form, labelInput, note, taskFault, textBox } from "./parts.js";

const set = (change) => update({ dialog: { ...state.dialog, ...change } });
const labelled = (id, text, input) =>
  h("div", { class: "field" }, h("label", { for: id }, text), h("div", { class: "control" }, input));

function decide({ id, audit }) {
  const { model, words } = state;
  const compared = model.audit.filter((name) => !words.columns.has(name));
  const auditField = (name, at) => {
    const box = textBox(audit.get(name) ?? "", (text) => set({ audit: new Map(audit).set(name, text) }), {
      id: `audit-${at}`,
    });
    return labelled(`audit-${at}`, `${words.name(name)} (optional; only to compare groups)`, box);
  };
  return {
    title: "Make this decision?",
    verb: "Make and record",
    act: makeDecision,
    body: [
      note("The answer and the person's notice are stored in the decision log."),
      labelled(
        "case-id",
        "Id of the case, to find it by later",
        textBox(id, (id) => set({ id }), { id: "case-id" }),
      ),
      ...compared.map(auditField),
    ],
  };
}

function correct({ row, label, entries }) {
  const { model, words } = state;
  const cell = (column, at) =>
    field(column, {
      id: `cell-${at}`,
      text: entryOf(entries, column),
      set: (text) => set({ entries: new Map(entries).set(column.name, text) }),
    });
  return {
    title: `Correct ${rowName(row)}?`,
    verb: "Save correction",
    act: correctRow,
    body: [
      note("Every answer from now on uses the corrected row."),
      labelled(
        "row-label",
        words.subject,
        labelInput(label, (label) => set({ label }), "row-label"),
      ),
      h("div", { class: "cells" }, model.columns.map(cell)),
    ],
  };
}

const erase = ({ row }) => ({
  title: `Erase ${rowName(row)}?`,
  verb: "Erase",
  danger: true,
  act: eraseRow,
  body: [
    note(
      "The row leaves every answer at once, and this cannot be undone. The model's files hold it until they are purged.",
    ),
  ],
});

// The element stays in the page, so that the browser gives the focus back when it closes.
export function dialog() {
  const { kind } = state.dialog ?? {};
  const { title, verb, danger, act, body } = kind ? { decide, correct, erase }[kind](state.dialog) : {};
  const close = () => state.dialog && update({ dialog: null });
  const after = (element) => element.open === Boolean(kind) || (kind ? element.showModal() : element.close());
  const busy = state.task?.busy;
  const confirm = h(
    "button",
    { class: danger ? "danger" : "primary", "aria-disabled": busy && "true" },
    busy ? "Waiting for the service…" : verb,
  );
  return h(
    "dialog",
    { "aria-labelledby": kind && "dialog-title", onclose: ({ target }) => target.open || close(), after },
    kind &&
      form(
        {},
        act,
        h("h2", { id: "dialog-title" }, title),
        body,
        taskFault(kind),
        h("div", { class: "toolbar" }, button("Cancel", close), confirm),
      ),
  );
}
