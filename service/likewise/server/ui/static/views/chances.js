// How sure an answer is: its probability against the cut-off, each class's chance, or a range.

import { h } from "../dom.js";
import { state } from "../state.js";
import { ofClass, percent } from "../words.js";
import { note } from "./parts.js";

const MOST_BARS = 5;
const at = (share) => ({ left: `${share * 100}%` });
const title = (text) => h("h3", { id: "chances-title", class: "eyebrow" }, text);

export const bar = (share, strong) =>
  h(
    "span",
    { class: `bar ${strong ? "won" : ""}`, "aria-hidden": "true" },
    h("span", { style: { width: `${share * 100}%` } }),
  );

// Enough decimals to show on which side of the cut-off a probability lies.
function apart(probability, cutoff) {
  const decimals = [1, 2, 3].find((each) => percent(probability, each) !== percent(cutoff, each)) ?? 1;
  return [percent(probability, decimals), percent(cutoff, decimals)];
}

function againstCutoff(shares, cutoff) {
  const { model, words } = state;
  const probability = ofClass(shares, cutoff.class);
  const [own, limit] = apart(probability, cutoff.probability);
  const other = model.classes.find((each) => each !== cutoff.class);
  return [
    title(`Probability of “${words.outcome(cutoff.class)}”`),
    h("p", { class: "against" }, h("strong", {}, own), ` against a cut-off of ${limit}`),
    h(
      "div",
      { class: "gauge", "aria-hidden": "true", style: { "--cutoff": `${cutoff.probability * 100}%` } },
      h("span", { class: "cutoff" }),
      h("span", { class: "knob", style: at(probability) }),
    ),
    h(
      "div",
      { class: "ends" },
      h("span", {}, words.heading(other)),
      h("span", {}, words.heading(cutoff.class)),
    ),
  ];
}

function byClass({ probabilities, votes, prediction }) {
  const { model, words } = state;
  const all = model.classes.map((label) => ({ label, share: ofClass(probabilities ?? votes, label) ?? 0 }));
  const first = ({ label, share }) => (label === prediction ? 2 : share);
  const leading = all.toSorted((one, other) => first(other) - first(one)).slice(0, MOST_BARS);
  const line = ({ label, share }) => {
    const won = label === prediction;
    const parts = [h("span", {}, words.heading(label)), bar(share, won), h("span", {}, percent(share))];
    return h("div", { class: `vote ${won ? "won" : ""}` }, parts);
  };
  const shown = all.length > MOST_BARS ? leading.filter((each) => first(each) >= 0.005) : all;
  return [
    title(probabilities ? "Probability" : "Share of the vote"),
    h("div", { id: "votes" }, shown.map(line)),
  ];
}

function range(prediction, [low, high]) {
  const { model, words } = state;
  const along = Math.min(Math.max((prediction - low) / (high - low || 1), 0), 1);
  return [
    title("Plausible range"),
    h(
      "div",
      { class: "gauge interval", "aria-hidden": "true" },
      h("span", { class: "knob", style: at(along) }),
    ),
    h("div", { class: "ends" }, h("span", {}, words.outcome(low)), h("span", {}, words.outcome(high))),
    note(`Ranges like this hold the true value about ${percent(model.coverage)} of the time.`),
  ];
}

export function chances(record) {
  const { model, words } = state;
  const ends = record.interval ?? record.plausible;
  if (!record.votes) return h("div", { id: "chances" }, ends && range(record.prediction, ends));
  // An older version's decision was made under its own cut-off.
  const cutoff = record.model.version === model.version && model.policy.cutoff;
  const plausible = record.plausible?.map((each) => words.outcome(each)).join(", ");
  return h(
    "div",
    { id: "chances" },
    cutoff ? againstCutoff(record.probabilities ?? record.votes, cutoff) : byClass(record),
    plausible && note(`Plausible: ${plausible}`),
  );
}
