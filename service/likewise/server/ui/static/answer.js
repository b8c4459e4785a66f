// The parts of an answer that both audiences see.

import { byId, html } from "./dom.js";
import { capital, percent } from "./words.js";

const MOST_BARS = 6;

const bar = (share, kind = "") =>
  html("span", { class: `bar ${kind}`, "aria-hidden": "true" }, html("span", { style: { width: `${share * 100}%` } }));

function votes(answer, model, words) {
  // Python and JavaScript spell a few numbers differently, so a key may have to be found by value.
  const keys = Object.keys(answer.votes);
  const keyOf = (label) => keys.find((key) => key === String(label)) ?? keys.find((key) => Number(key) === label);
  const all = model.classes.map((label) => ({ label, share: answer.votes[keyOf(label)] }));
  const leading = all.filter(({ share }) => share > 0).sort((one, other) => other.share - one.share);
  return (all.length > MOST_BARS ? leading.slice(0, MOST_BARS) : all).map(({ label, share }) => {
    const kind = label === answer.prediction ? "won" : "";
    const name = html("span", {}, capital(words.outcome(label)));
    return html("div", { class: `vote ${kind}` }, name, bar(share, kind), html("span", {}, percent(share)));
  });
}

function interval(answer, words) {
  const [low, high] = answer.plausible;
  const along = Math.min(Math.max((answer.prediction - low) / (high - low || 1), 0), 1);
  return [
    html("div", { class: "interval", "aria-hidden": "true" }, html("span", { style: { left: `${along * 100}%` } })),
    html("div", { class: "ends" }, html("span", {}, words.outcome(low)), html("span", {}, words.outcome(high))),
  ];
}

function reasons(answer, model, words) {
  const largest = Math.max(...answer.reasons.map((reason) => Math.abs(reason.effect))) || 1;
  return answer.reasons.map(({ column: name, effect, text }) => {
    const column = [...model.columns, ...model.places].find((each) => each.name === name);
    const size = answer.votes ? `${Math.round(effect * 100)} pts` : words.outcome(Math.abs(effect), 2);
    const amount = html("span", { class: "amount" }, effect ? (effect < 0 ? "−" : "+") + size : "–");
    const head = [html("strong", {}, words.name(column)), bar(Math.abs(effect) / largest, effect < 0 ? "" : "won"), amount];
    return html("li", {}, html("div", { class: "reason" }, head), html("p", {}, text));
  });
}

function reasonsNote(answer) {
  if (!answer.reasons.length) return "No one detail counted towards this answer.";
  return answer.votes
    ? "Each figure is the share of the vote, in points, that is lost without that detail."
    : "Each figure is how far that detail moves the answer.";
}

export function showAnswer(answer, model, words, apply) {
  const outcome = answer.votes ? capital(words.outcome(answer.prediction)) : words.outcome(answer.prediction);
  const status = answer.review ? "Needs review" : "Not sent to review";
  const plausible = answer.plausible.map((each) => words.outcome(each)).join(", ") || "none stands out";
  const texts = {
    subject: words.subject,
    outcome,
    status,
    summary: answer.summary,
    glance: `${words.subject}: ${outcome}${answer.review ? " · needs review" : ""}`,
    "votes-title": answer.votes ? "Share of the vote" : "Plausible range",
    plausible: answer.votes ? `Plausible: ${plausible}` : `Ranges like this hold the true value about ${percent(model.coverage)} of the time.`,
    "reasons-note": reasonsNote(answer),
    "changes-note": answer.changes_note,
  };
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
  byId("status").className = answer.review ? "review" : "";
  byId("votes").replaceChildren(...(answer.votes ? votes(answer, model, words) : interval(answer, words)));
  byId("warnings").replaceChildren(...answer.warnings.map((warning) => html("li", {}, warning)));
  byId("reasons").replaceChildren(...reasons(answer, model, words));
  byId("changes").replaceChildren(
    ...answer.changes.map((change) => {
      const parts = [html("span", {}, change.text), html("span", { class: "action" }, "Apply")];
      return html("li", {}, html("button", { type: "button", on: { click: () => apply(change.features) } }, parts));
    }),
  );
}
