// The case among a sample of training rows, in two columns. Outcomes differ in shape as well as colour.

import { html, svg } from "./dom.js";
import { capital, figure } from "./words.js";

const DAY = 86_400_000;
const MOST_LEVELS = 10;
const SHAPES = ["m-3.2 0a3.2 3.2 0 1 0 6.4 0a3.2 3.2 0 1 0-6.4 0", "m0-4 4 7h-8z", "m-3-3h6v6h-6z", "m0-4.2 4.2 4.2-4.2 4.2-4.2-4.2z"];
const STAR = "m0-12 3.3 7.6 8.2.7-6.2 5.4 1.8 8-7.1-4.2-7.1 4.2 1.8-8-6.2-5.4 8.2-.7z";

const short = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const scatter = (seed) => ((Math.sin(seed * 12.9898) * 43758.5453) % 1) * 0.3; // the same on every redraw

// A cell of an answer as /plot gives cells: a number, days since 1970, or a category's position.
function encoded(column, cell) {
  if (cell === null) return null;
  if (column.type === "category") return column.categories.findIndex((each) => String(each) === String(cell));
  const value = column.type === "date" ? Date.parse(/T[\d:.]+$/.test(cell) ? `${cell}Z` : cell) / DAY : Number(cell);
  return Number.isFinite(value) ? value : null;
}

// An axis places a value between 0 and 1, and lists its ticks as [place, text].
function categoryAxis(column, words, sample, marked) {
  const counts = new Map();
  for (const code of [...marked, ...sample]) counts.set(code, (counts.get(code) ?? 0) + 1);
  counts.set(marked[0], Infinity);
  const codes = [...counts.keys()].filter((code) => code !== null && code >= 0);
  const kept = codes.sort((a, b) => counts.get(b) - counts.get(a)).slice(0, MOST_LEVELS).sort((a, b) => a - b);
  const names = kept.map((code) => words.cell(column, column.categories[code]));
  if (kept.length < counts.size) names.push("(other)");
  const level = (code) => (kept.includes(code) ? kept.indexOf(code) : kept.length);
  return {
    place: (code, seed) => (level(code) + 0.5 + scatter(seed)) / names.length,
    ticks: names.map((name, at) => [(at + 0.5) / names.length, name]),
  };
}

function numberAxis(column, sample, marked, tickCount) {
  const sorted = sample.filter((value) => value !== null).sort((a, b) => a - b);
  const trim = Math.floor(sorted.length / 200); // a few far values would squeeze the rest into a corner
  const ends = [sorted[trim], sorted.at(-1 - trim), ...marked].filter((value) => value != null);
  const [least, most] = ends.length ? [Math.min(...ends), Math.max(...ends)] : [0, 1];
  const stepped = column.whole && most - least <= 20;
  const margin = Math.max((most - least) * 0.05, stepped ? 0.5 : 0) || Math.abs(most) / 10 || 1;
  const [low, span] = [least - margin, most - least + 2 * margin];
  const power = 10 ** Math.floor(Math.log10(span / tickCount));
  const step = Math.max(power * [1, 2, 5, 10].find((each) => each * power >= span / tickCount), column.whole ? 1 : 0);
  const first = Math.ceil(low / step);
  const values = Array.from({ length: tickCount + 1 }, (_, at) => (first + at) * step + 0);
  const text = (value) =>
    column.type === "date" ? new Date(value * DAY).toISOString().slice(0, 10) : figure(value, 10, Math.abs(most) >= 1e4);
  return {
    place: (value, seed) => (value === null ? NaN : (value + (stepped ? scatter(seed) : 0) - low) / span),
    ticks: values.filter((value) => value <= low + span).map((value) => [(value - low) / span, text(value)]),
  };
}

// The legend's entries, and the entry of each target value.
function groups(answer, model, words) {
  const { classes } = model;
  const own = words.outcome(answer.prediction, 3);
  if (!classes.length) return [[`Below ${own}`, `${own} or more`], (target) => Number(target >= answer.prediction)];
  if (classes.length <= SHAPES.length) return [classes.map((each) => capital(words.outcome(each))), (target) => target];
  return [["Other outcomes", capital(own)], (target) => Number(classes[target] === answer.prediction)];
}

export function casePlot(sample, answer, model, words, width) {
  const height = Math.min(360, Math.max(280, width * 0.6));
  const box = { left: 88, right: width - 12, top: 8, bottom: height - 46 };
  const columns = [sample.x, sample.y].map((name) => model.columns.find((column) => column.name === name));
  const cellsOf = (features) => columns.map((column) => encoded(column, features[column.name]));
  const targetOf = (label) => (model.classes.length ? model.classes.indexOf(label) : label);
  const own = cellsOf(answer.features);
  const near = answer.neighbors.map((row) => [...cellsOf(row.features), targetOf(row.label), row.row]);
  const [across, up] = columns.map((column, at) => {
    const [cells, marked] = [sample.points, [own, ...near]].map((points) => points.map((point) => point[at]));
    const tickCount = at ? 6 : Math.max(Math.floor((box.right - box.left) / 90), 3);
    return column.type === "category" ? categoryAxis(column, words, cells, marked) : numberAxis(column, cells, marked, tickCount);
  });
  const x = (place) => box.left + place * (box.right - box.left);
  const y = (place) => box.bottom - place * (box.bottom - box.top);
  const [names, groupOf] = groups(answer, model, words);

  function mark(cells, seed, shape, kind, title) {
    const places = [across.place(cells[0], seed), up.place(cells[1], seed * 1.7)];
    if (!places.every((place) => place >= 0 && place <= 1)) return null;
    const transform = `translate(${x(places[0])} ${y(places[1])}) scale(${kind.includes("near") ? 1.55 : 1})`;
    return svg("path", { d: `M0 0${shape}`, class: kind, transform }, title && svg("title", {}, title));
  }
  const rowMark = (point, seed, kind, title) =>
    mark(point, seed, SHAPES[groupOf(point[2])], `${kind} group-${groupOf(point[2])}`, title);
  const star = mark(own, 0, STAR, "star", "This case");
  const room = Math.floor((box.right - box.left) / across.ticks.length / 7);
  const label = `This case and its neighbours among the training rows, by ${columns.map((each) => words.name(each)).join(" and ")}`;
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    across.ticks.flatMap(([place, text]) => [
      svg("line", { x1: x(place), x2: x(place), y1: box.top, y2: box.bottom }),
      svg("text", { x: x(place), y: box.bottom + 17 }, short(text, Math.max(room, columns[0].categories ? 3 : 10))),
    ]),
    up.ticks.flatMap(([place, text]) => [
      svg("line", { x1: box.left, x2: box.right, y1: y(place), y2: y(place) }),
      svg("text", { x: box.left - 6, y: y(place) + 4, class: "side" }, short(text, 10)),
    ]),
    svg("text", { x: x(0.5), y: height - 6, class: "axis" }, short(words.name(columns[0]), 40)),
    svg("text", { transform: `translate(11 ${y(0.5)}) rotate(-90)`, class: "axis" }, short(words.name(columns[1]), 36)),
    sample.points.map((point, at) => rowMark(point, at + 1, "far")),
    near.map((point) => rowMark(point, point[3], "near", `Row ${point[3]}`)),
    star,
  );
  const entry = (shape, kind, text, reach = 6) => {
    const viewBox = `${-reach} ${-reach} ${2 * reach} ${2 * reach}`;
    return html("li", {}, svg("svg", { viewBox, "aria-hidden": "true" }, svg("path", { d: `M0 0${shape}`, class: kind })), text);
  };
  const legend = html(
    "ul",
    { class: "legend" },
    entry(STAR, "star", star ? "This case" : "This case (not shown: a value is missing)", 12),
    entry(SHAPES[0], "near", "Neighbours, outlined", 5),
    names.map((name, at) => entry(SHAPES[at], `group-${at}`, name)),
  );
  return [legend, chart];
}
