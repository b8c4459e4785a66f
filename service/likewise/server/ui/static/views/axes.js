// Axes for the charts.

import { figure } from "../words.js";

const DAY = 86_400_000;
const MOST_LEVELS = 10;

const scatter = (seed) => ((Math.sin(seed * 12.9898) * 43758.5453) % 1) * 0.3; // the same on every redraw

export const short = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// About the width of a card's content, so that a chart's text is drawn near its own size.
export const chartWidth = (page, beside = 434) =>
  page <= 736 ? Math.max(page - 58, 240) : Math.min(page, 1440) - beside;

// A cell of an answer as /plot gives cells: a number, days since 1970, or a category's position.
export function encoded(column, cell) {
  if (cell === null) return null;
  if (column.type === "category") return column.categories.findIndex((each) => String(each) === String(cell));
  const value =
    column.type === "date" ? Date.parse(/T[\d:.]+$/.test(cell) ? `${cell}Z` : cell) / DAY : Number(cell);
  return Number.isFinite(value) ? value : null;
}

// An axis places a value between 0 and 1, and lists its ticks as [place, text].
export function categoryAxis(column, words, sample, marked) {
  const counts = new Map();
  for (const code of [...marked, ...sample]) counts.set(code, (counts.get(code) ?? 0) + 1);
  counts.set(marked[0], Infinity);
  const codes = [...counts.keys()].filter((code) => code !== null && code >= 0);
  const kept = codes
    .sort((a, b) => counts.get(b) - counts.get(a))
    .slice(0, MOST_LEVELS)
    .sort((a, b) => a - b);
  const names = kept.map((code) => words.cell(column.name, column.categories[code]));
  if (kept.length < counts.size) names.push("(other)");
  const level = (code) => (kept.includes(code) ? kept.indexOf(code) : kept.length);
  return {
    place: (code, seed) => (level(code) + 0.5 + scatter(seed)) / names.length,
    ticks: names.map((name, at) => [(at + 0.5) / names.length, name]),
  };
}

export function numberAxis(column, sample, marked, tickCount) {
  const sorted = sample.filter((value) => value !== null).sort((a, b) => a - b);
  const trim = Math.floor(sorted.length / 200); // a few far values would squeeze the rest into a corner
  const ends = [sorted[trim], sorted.at(-1 - trim), ...marked].filter((value) => value != null);
  const [least, most] = ends.length ? [Math.min(...ends), Math.max(...ends)] : [0, 1];
  const stepped = column.whole && most - least <= 20;
  const margin = Math.max((most - least) * 0.05, stepped ? 0.5 : 0) || Math.abs(most) / 10 || 1;
  const [low, span] = [least - margin, most - least + 2 * margin];
  const power = 10 ** Math.floor(Math.log10(span / tickCount));
  const step = Math.max(
    power * [1, 2, 5, 10].find((each) => each * power >= span / tickCount),
    column.whole ? 1 : 0,
  );
  const first = Math.ceil(low / step);
  const values = Array.from({ length: tickCount + 1 }, (_, at) => (first + at) * step + 0);
  const text = (value) =>
    column.type === "date"
      ? new Date(value * DAY).toISOString().slice(0, 10)
      : figure(value, 10, Math.abs(most) >= 1e4);
  return {
    place: (value, seed) => (value === null ? NaN : (value + (stepped ? scatter(seed) : 0) - low) / span),
    ticks: values.filter((value) => value <= low + span).map((value) => [(value - low) / span, text(value)]),
  };
}
