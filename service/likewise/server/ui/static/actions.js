// What people do: change the case, make a decision, record an outcome, change a row, score a file.

import { ask, withQuery } from "./api.js";
import { byId } from "./dom.js";
import { followModel } from "./loader.js";
import { decisionPath, EXPLAIN, rowPath } from "./needs.js";
import { entryOf, openingEntries, readFeatures, readNumber, textOf } from "./question.js";
import { shownAnswer, state, update } from "./state.js";

const NOT_TEXT = /\.(xls[xmb]?|ods|numbers|parquet|zip|gz|pdf)$/i;

const asEntries = (features) => Object.entries(features).map(([name, cell]) => [name, textOf(cell)]);

export const edit = (name, text) => update({ entries: new Map(state.entries).set(name, text), undo: [] });
export const reset = () => update({ entries: openingEntries(state.model), undo: [] });

function changeEntries(entries, undo) {
  const before = state.entries;
  update({ entries, undo });
  const at = state.model.columns.findIndex((column) => entryOf(before, column) !== entryOf(entries, column));
  byId(`field-${at}`)?.focus({ preventScroll: true });
  byId(`field-${at}`)?.scrollIntoView({ block: "nearest" });
}

export function applyChange(features) {
  if (!shownAnswer().fresh) return;
  changeEntries(new Map([...state.entries, ...asEntries(features)]), [...state.undo, state.entries]);
}

export const undoChange = () => changeEntries(state.undo.at(-1), state.undo.slice(0, -1));

export function tryCase(features) {
  update({ entries: new Map(asEntries(features)), undo: [], filters: [], k: "" });
  window.location.hash = "case";
}

export function download(blob, name) {
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(blob),
    download: name,
  });
  link.click();
  URL.revokeObjectURL(link.href);
}

export function saveRecord() {
  const { record } = shownAnswer().data;
  const name = `decision-${record.decision ?? record.time.replaceAll(":", "")}.json`;
  download(new Blob([JSON.stringify(record, null, 2)], { type: "application/json" }), name);
}

export const openDialog = (dialog) => update({ dialog, task: state.task?.busy ? state.task : null });

// One act at a time, so that a double click does it once. `work` gives the change to the state, which is
// dropped if the user has meanwhile left the view or the key.
async function perform(name, work) {
  if (state.task?.busy) return;
  const task = { name, busy: true };
  update({ task });
  const done = (change) => ({ task: { name }, dialog: null, ...change });
  const change = await work({ key: state.key }).then(done, ({ message }) => ({
    task: { name, error: message },
  }));
  if (state.task === task) update(change);
}

const write = (name, work) =>
  perform(name, async (access) => {
    const { task, dialog } = state;
    try {
      const change = await work(access);
      update({ refreshes: state.refreshes + 1 });
      followModel();
      return change;
    } catch ({ status, message }) {
      const problem =
        status === 0 ? `${message} It may have been stored: check before you repeat it.` : message;
      const left = state.task !== task || (dialog && !state.dialog);
      if (left && access.key === state.key) update({ lateFailure: `Your last change failed. ${problem}` });
      throw new Error(problem);
    }
  });

export const makeDecision = () =>
  write("decide", async (access) => {
    const { id, audit } = state.dialog;
    const asked = { ...state.question.body, audience: "person" };
    const given = [...audit].filter(([, text]) => text.trim());
    const features = { ...asked.features, ...Object.fromEntries(given) };
    const body = { ...asked, features, ...(id.trim() && { id: id.trim() }) };
    const { notice, ...record } = await ask(EXPLAIN, { ...access, body });
    return { audience: "person", made: { asked: JSON.stringify(asked), record, notice } };
  });

function readLabel(text) {
  const { classes } = state.model;
  if (!text.trim()) throw new Error("Give the outcome.");
  return classes.length ? (classes.find((each) => String(each) === text) ?? text) : readNumber(text);
}

export const recordOutcome = () =>
  write("outcome", async (access) => {
    const body = { label: readLabel(state.outcome.label), learn: state.outcome.learn };
    await ask(`${decisionPath(state.decision)}/outcome`, { ...access, body });
  });

// The row is read afresh, because a correction replaces it whole.
export const startCorrection = (neighbor) =>
  perform("look", async (access) => {
    const row = await ask(rowPath(neighbor), access);

    return {
      dialog: { kind: "correct", row, label: textOf(row.label), entries: new Map(asEntries(row.features)) },
    };
  });

export const correctRow = () =>
  write("correct", async (access) => {
    const { row, label, entries } = state.dialog;
    const { features, faults } = readFeatures(state.model.columns, entries);
    for (const [name, fault] of faults) throw new Error(`${state.words.name(name)}: ${fault}`);
    const body = { features: { ...row.features, ...features }, label: readLabel(label), info: row.info };
    await ask(rowPath(row), { ...access, method: "PUT", body });
  });

export const eraseRow = () =>
  write("erase", async (access) => {
    await ask(rowPath(state.dialog.row), { ...access, method: "DELETE" });
  });

export const scoreFile = (file) =>
  perform("score", async (access) => {
    update({ scored: null });
    if (NOT_TEXT.test(file.name))
      throw new Error("Save this file as CSV first, or score it with likewise predict.");
    const blob = await ask(withQuery("score", state.reading), { ...access, body: file, as: "file" });
    const name = `${file.name.replace(/\.[^.]*$/, "")}-scored.csv`;
    download(blob, name);
    return { scored: { blob, name } };
  });
