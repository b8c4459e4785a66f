// What each view needs from the service, as a function of the state.

import { ask, askOrNull, Refusal, withQuery } from "./api.js";
import { isPlotted } from "./words.js";

export const EXPLAIN = "explain?notice=true";
export const FIRST_ROWS = 7;
const TYPING_PAUSE = 120;
const PAGE_SIZE = 25;
const MOST_ROWS_LOOKED_UP = 100;

export const rowPath = (row) => `rows/${encodeURIComponent(row.id ?? row.row)}`;
export const decisionPath = (decision) => `decisions/${encodeURIComponent(decision)}`;

// The record and its notice come in one reply, so they are of one case, version and revision.
export function answerOf({ notice, ...record }, model) {
  if (record.model.version !== model.version)
    throw new Refusal(409, "Another version is going into service.");
  return { record, notice };
}

function caseNeeds({ model, question, audience, axes }) {
  const body = question.body && { ...question.body, dry_run: true };
  const load = body && (async (access) => answerOf(await ask(EXPLAIN, { ...access, body }), model));
  const answer = { scope: [audience, model.version], of: body, load, pause: TYPING_PAUSE };
  if (audience === "person") return { answer };
  const sample = (of) => ({ scope: model.version, of, load: (access) => ask(withQuery("plot", of), access) });
  const plotted = model.columns.filter(isPlotted).map(({ name }) => name);
  const chosen = Object.entries(axes).filter(([, name]) => plotted.includes(name));
  const maps = model.places.map((place, at) => [
    `map${at}`,
    sample({ x: place.longitude, y: place.latitude }),
  ]);
  return {
    answer,
    ...Object.fromEntries(maps),
    sample: plotted.length > 1 && sample(Object.fromEntries(chosen)),
  };
}

async function loadQueue({ all, id, cursors }, access) {
  const waiting = !(all || id) && { review: true, outcome: false };
  const page = await ask(
    withQuery("decisions", { id, ...waiting, limit: PAGE_SIZE, after: cursors.at(-1) }),
    access,
  );
  const own = id && !page.decisions.length && (await askOrNull(decisionPath(id), access));
  return own?.decision ? { decisions: [own], next: null } : page;
}

// A record names its neighbours by id only, so their cells are today's, and absent for an erased row.
async function loadDecision({ decision, count, model }, access) {
  const path = decisionPath(decision);
  // In this order: a decision that was only predicted gains its reasons when its notice is first asked for.
  const notice = await ask(path, { ...access, as: "html" });
  const record = await ask(path, access);
  // Without --id, the same number may name somebody else in a version that was trained on another table.
  const traceable = model.id_column || record.model.version === model.version;
  const lookUp = async (row) => {
    if (row.id === null) return row;
    return traceable ? { ...row, ...(await askOrNull(rowPath(row), access)) } : { ...row, untraced: true };
  };
  return { record, notice, rows: await Promise.all(record.neighbors.slice(0, count).map(lookUp)) };
}

function decisionNeeds({ model, decision, queue: { typed, ...queue }, allRows }) {
  if (!decision) return { queue: { of: queue, load: (access) => loadQueue(queue, access) } };
  const count = allRows ? MOST_ROWS_LOOKED_UP : FIRST_ROWS;
  return {
    decision: {
      scope: decision,
      of: count,
      load: (access) => loadDecision({ decision, count, model }, access),
    },
  };
}

const BY_VIEW = {
  case: caseNeeds,
  decisions: decisionNeeds,
  scores: () => ({ monitor: { load: (access) => ask("monitor", access) } }),
  file: () => ({}),
  report: () => ({ report: { load: (access) => ask("report", { ...access, as: "html" }) } }),
};

export function offeredViews({ access }) {
  return [
    "case",
    ...(access.decisions ? ["decisions", "scores"] : []),
    "file",
    ...(access.report ? ["report"] : []),
  ];
}

// A need's `id` names its request. Older data may stay on screen, dimmed, only within the same `scope`.
export function needsOf(state) {
  const { model, view, gate, refreshes } = state;
  if (!model || gate || !offeredViews(model).includes(view)) return {};
  const needs = Object.entries(BY_VIEW[view](state)).filter(([, need]) => need);
  const named = ({ scope = "", of, ...need }) => {
    const id = JSON.stringify([scope, of, model.version, model.revision, refreshes]);
    return { ...need, id, scope: String(scope) };
  };
  return Object.fromEntries(needs.map(([name, need]) => [name, named(need)]));
}
