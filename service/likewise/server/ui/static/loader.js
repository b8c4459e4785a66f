// Fetches what the state needs, and follows the model that is in service.

import { ask, askNow } from "./api.js";
import { answerOf, EXPLAIN } from "./needs.js";
import { openingEntries } from "./question.js";
import { BLANK, shownAnswer, state, update } from "./state.js";

const PATIENCE = 8000;
const JUST_ASKED = 2000;
const running = new Map(); // by the name of a need: { id, since, controller }
let looks = 0;

function store(name, { id, scope }, result) {
  update({ loaded: { ...state.loaded, [name]: { id, scope, data: state.loaded[name]?.data, ...result } } });
}

async function load(name, need, signal) {
  await new Promise((resolve) => setTimeout(resolve, need.pause));
  if (signal.aborted) return;
  let result;
  try {
    result = { data: await need.load({ key: state.key, signal }) };
  } catch (error) {
    result = { error };
    // The cause may be a new version or a changed key, and then this need is void.
    if (error.status && !signal.aborted) await followModel();
  }
  if (!signal.aborted) store(name, need, result);
}

export function loadNeeds() {
  const wanted = (name) => state.needs[name]?.load && state.loaded[name]?.id !== state.needs[name].id;
  for (const [name, { id, controller }] of running) {
    if (wanted(name) && id === state.needs[name].id) continue;
    controller.abort();
    running.delete(name);
  }
  for (const [name, need] of Object.entries(state.needs)) {
    if (!wanted(name) || running.has(name)) continue;
    const controller = new AbortController();
    running.set(name, { id: need.id, since: Date.now(), controller });
    load(name, need, controller.signal);
  }
}

// For Print just after an edit. A service that is already late is not waited for.
export function loadAnswerNow() {
  const { key, model, needs, outage } = state;
  if (shownAnswer().fresh || outage || !(Date.now() - running.get("answer")?.since < JUST_ASKED)) return;
  try {
    const body = { ...state.question.body, dry_run: true };
    store("answer", needs.answer, { data: answerOf(askNow(EXPLAIN, { key, body }), model) });
  } catch {
    // The request that is under way will report it.
  }
}

// Each entry is written down once, so that a new version's typical values do not change the case on screen.
function adopt(model, change) {
  update({ ...change, model, outage: "", entries: new Map([...openingEntries(model), ...state.entries]) });
}

export async function followModel() {
  const [look, { key }] = [++looks, state];
  try {
    const model = await ask("model", { key, signal: AbortSignal.timeout(PATIENCE) });
    if (look !== looks || key !== state.key) return;
    if (state.outage || JSON.stringify(model) !== JSON.stringify(state.model)) adopt(model);
  } catch (error) {
    if (key !== state.key || state.gate) return;
    const locked = error.status === 401 || (error.status === 403 && key);
    const problem = key ? "The key is no longer accepted." : "";
    if (locked) update({ key: "", model: null, outage: "", dialog: null, gate: { typed: "", problem } });
    else update({ outage: error.message });
  }
}

// Looks at the model, then asks again for whatever failed for a passing reason.
export async function catchUp() {
  if (state.gate || document.hidden) return;
  await followModel();
  const failed = Object.entries(state.loaded).filter(([, { error }]) => error?.passing);
  for (const [name, { scope }] of state.outage ? [] : failed) store(name, { scope }, {});
}

export async function enterKey() {
  const [key, { optional }] = [state.gate.typed.trim(), state.gate];
  const refuse = (problem) => state.gate && update({ gate: { ...state.gate, problem } });
  if (!key) return refuse("Enter the key.");
  try {
    const model = await ask("model", { key, signal: AbortSignal.timeout(PATIENCE) });
    if (optional && !model.access.write) return refuse("That is not the write key.");
    adopt(model, { key, gate: null });
  } catch ({ status, message }) {
    const restricted = "That is the restricted key. This page needs the full key.";
    refuse({ 401: "That key was not accepted.", 403: restricted }[status] ?? message);
  }
}

export function forgetKey() {
  update(BLANK);
  followModel();
}
