// The decisions that wait for review, all decisions, or those of one id.

import { h } from "../dom.js";
import { held, state, update } from "../state.js";
import { moment, ofClass, percent } from "../words.js";
import {
  amount,
  button,
  card,
  chip,
  choice,
  dimmed,
  form,
  head,
  note,
  progress,
  table,
  textBox,
} from "./parts.js";

const set = (change) => update({ queue: { ...state.queue, ...change } });

const isQueue = () => !(state.queue.all || state.queue.id);

function certainty({ probabilities, interval, prediction }) {
  const { words, model } = state;
  if (interval) return interval.map((end) => words.outcome(end, 3)).join(" to ");
  const share = probabilities && ofClass(probabilities, model.policy.cutoff?.class ?? prediction);
  return share == null ? "" : percent(share, 1);
}

function line(record) {
  const { words } = state;
  const { decision, id, time, prediction, review, outcome } = record;
  return h(
    "tr",
    {},
    h(
      "th",
      { scope: "row" },
      h("a", { href: `#decisions/${decision}` }, id ?? `No id (${decision.slice(-6)})`),
    ),
    h("td", {}, words.heading(prediction)),
    amount(certainty(record)),
    !isQueue() && [
      h("td", {}, review && chip(outcome ? "Reviewed" : "Needs review", outcome ? "clear" : "review")),
      h("td", {}, outcome && words.heading(outcome.label), outcome?.learned && " (learnt)"),
    ],
    h("td", {}, moment(time)),
  );
}

function list({ decisions, next }) {
  const {
    words,
    model,
    queue: { all, id, cursors },
  } = state;
  const { cutoff } = model.policy;
  const sure = words.regression
    ? "Plausible range"
    : `Probability${cutoff ? ` of “${words.outcome(cutoff.class)}”` : ""}`;
  const heads = [
    head("Id"),
    head("Answer"),
    head(sure, "figure"),
    ...(isQueue() ? [] : [head("Review"), head("Outcome")]),
    head("Made"),
  ];
  const none = id
    ? `No decision has the id “${id}”.`
    : all
      ? "No decision has been made yet."
      : "Nothing waits for review.";
  return [
    decisions.length
      ? table("queue", "Table of decisions", heads, h("tbody", {}, decisions.map(line)))
      : h("p", { class: "empty" }, none),
    h(
      "div",
      { class: "toolbar" },
      cursors.length > 0 && button("Newer", () => set({ cursors: cursors.slice(0, -1) })),
      next != null && button("Older", () => set({ cursors: [...cursors, next] })),
    ),
  ];
}

export function queueView() {
  const { all, id, typed } = state.queue;
  const page = held("queue");
  const lists = [
    [false, "Waiting for review"],
    [true, "All decisions"],
  ];
  const refresh = button("Refresh", () => update({ refreshes: state.refreshes + 1 }), { class: "plain" });
  return h(
    "div",
    { id: "queue-view", class: "stack sheet" },
    h(
      "div",
      { class: "toolbar" },
      choice("Show", id ? null : all, lists, (all) => set({ all, id: "", typed: "", cursors: [] })),
      form(
        { class: "search", role: "search" },
        () => set({ id: typed.trim(), cursors: [] }),
        textBox(typed, (typed) => set({ typed }), {
          "aria-label": "Id of a case or a decision",
          placeholder: "Id of a case or a decision",
        }),
        h("button", {}, "Find"),
      ),
    ),
    card(
      "queue",
      id ? `Decisions for “${id}”` : all ? "All decisions" : "Waiting for review",
      refresh,
      note(
        all || id
          ? "Newest first."
          : "Close calls and unusual cases, newest first. Each leaves when its outcome is recorded.",
      ),
      progress(page, "Fetching the decisions…"),
      page.data && dimmed(page.fresh, list(page.data)),
    ),
  );
}
