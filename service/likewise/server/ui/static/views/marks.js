// How the plot and the map draw rows. Outcomes differ in shape as well as colour.

import { h } from "../dom.js";
import { state } from "../state.js";

const SHAPES = [
  "m-3.2 0a3.2 3.2 0 1 0 6.4 0a3.2 3.2 0 1 0-6.4 0",
  "m0-4 4 7h-8z",
  "m-3-3h6v6h-6z",
  "m0-4.2 4.2 4.2-4.2 4.2-4.2-4.2z",
];
const STAR = "m0-12 3.3 7.6 8.2.7-6.2 5.4 1.8 8-7.1-4.2-7.1 4.2 1.8-8-6.2-5.4 8.2-.7z";

// The legend's entries, and the entry of each label.
function groups(prediction) {
  const {
    words,
    model: { classes },
  } = state;
  const own = words.outcome(prediction);
  if (!classes.length) return [[`Below ${own}`, `${own} or more`], (label) => Number(label >= prediction)];
  if (classes.length <= SHAPES.length)
    return [classes.map((each) => words.heading(each)), (label) => classes.indexOf(label)];
  return [["Other outcomes", words.heading(prediction)], (label) => Number(label === prediction)];
}

function mark(spot, shape, kind, title) {
  const transform = spot && `translate(${spot.join(" ")}) scale(${kind.includes("near") ? 1.55 : 1})`;
  return spot && h("path", { d: `M0 0${shape}`, class: kind, transform }, title && h("title", {}, title));
}

function entry(shape, kind, text, reach = 6) {
  const viewBox = `${-reach} ${-reach} ${2 * reach} ${2 * reach}`;
  return h(
    "li",
    {},
    h("svg", { viewBox, "aria-hidden": "true" }, h("path", { d: `M0 0${shape}`, class: kind })),
    text,
  );
}

// A `spot` is [x, y], or null for a row that is not drawn.
export function marksFor(prediction) {
  const { classes } = state.model;
  const [names, groupOf] = groups(prediction);
  const row = (spot, label, kind, title) =>
    mark(spot, SHAPES[groupOf(label)], `${kind} group-${groupOf(label)}`, title);
  return {
    sampled: (spot, target) => row(spot, classes.length ? classes[target] : target, "far"),
    neighbor: (spot, label, title) => row(spot, label, "near", title),
    own: (spot) => mark(spot, STAR, "star", "This case"),
    legend: (spot) =>
      h(
        "ul",
        { class: "legend" },
        entry(STAR, "star", spot ? "This case" : "This case (not shown: a value is missing)", 12),
        entry(SHAPES[0], "near", "Neighbours, outlined", 5),
        names.map((name, at) => entry(SHAPES[at], `group-${at}`, name)),
      ),
  };
}
