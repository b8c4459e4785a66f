// The one state. The screen, the saved record and the printed notice are all drawn from it.

import { needsOf } from "./needs.js";
import { questionOf } from "./question.js";
import { Words } from "./words.js";

export const BLANK = {
  key: "",
  gate: null, // { typed, problem, optional } while the key is asked for
  model: null,
  outage: "", // why the last look at the model failed
  audience: "person",
  entries: new Map(), // the form's text, by column
  fixed: new Set(),
  filters: [],
  nextFilter: "",
  k: "",
  undo: [], // earlier `entries`
  made: null, // { asked, record, notice } of a decision, until the form changes
  allRows: false,
  axes: {},
  queue: { all: false, typed: "", id: "", cursors: [] },
  outcome: { label: "", learn: false },
  reading: {}, // how a dropped file is read
  scored: null,
  dialog: null,
  task: null, // { name, busy, error } of the last deliberate act
  lateFailure: "", // of a write whose view or dialog was left meanwhile
  refreshes: 0, // rises when everything is to be fetched again
  loaded: {}, // by the name of a need: { id, scope, data, error }
};

export let state = { ...BLANK, view: "case", decision: "", width: window.innerWidth, needs: {} };
let onChange = () => {};

export function watch(listener) {
  onChange = listener;
}

// Whatever the new state does not need is dropped here. That is why the person's view holds no row.
export function update(change) {
  const next = { ...state, ...change };
  if (next.model !== state.model) next.words = next.model && new Words(next.model);
  next.question = next.model && questionOf(next);
  if (next.made?.asked !== JSON.stringify({ ...next.question?.body, audience: "person" })) next.made = null;
  if (next.view === "case" && next.audience === "person" && next.dialog?.row) next.dialog = null;
  next.needs = needsOf(next);
  const needed = ([name, held]) => next.needs[name]?.scope === held.scope;
  next.loaded = Object.fromEntries(Object.entries(next.loaded).filter(needed));
  state = next;
  onChange();
}

// `data` may be from an earlier request; it is `fresh` only if it answers the present one.
export function held(name) {
  const { id, data, error } = state.loaded[name] ?? {};
  const current = id !== undefined && id === state.needs[name].id;
  return { data, fresh: current && !error, error: current ? error : undefined };
}

// The `{ record, notice }` that this view shows, saves and prints.
export function shownAnswer() {
  const { view, made, audience, model } = state;
  if (view === "decisions") return held("decision");
  const stands = made && audience === "person" && made.record.model.version === model.version;
  return stands ? { data: made, fresh: true } : held("answer");
}
