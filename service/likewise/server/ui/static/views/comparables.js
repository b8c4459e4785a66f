// A valuer's grid: each comparable row's value, its adjustments by column, and the weighted sum.

import { h } from "../dom.js";
import { state } from "../state.js";
import { figure, percent, rowName } from "../words.js";
import { amount, card, head, note, table } from "./parts.js";

const MOST_ROWS = 4;
const MOST_COLUMNS = 8;
const sum = (items, of) => items.reduce((total, each) => total + of(each), 0);

export function comparablesCard({ neighbors, features, prediction }) {
  const { words } = state;
  const [rows, rest] = [neighbors.slice(0, MOST_ROWS), neighbors.slice(MOST_ROWS)];
  const size = (name) => sum(rows, (row) => Math.abs(row.adjustments[name]));
  const names = Object.keys(rows[0].adjustments)
    .filter(size)
    .sort((one, other) => size(other) - size(one));
  const [listed, others] = [names.slice(0, MOST_COLUMNS), names.slice(MOST_COLUMNS)];
  const step = (size) =>
    h("span", { class: `step ${size < 0 ? "down" : "up"}` }, words.step(size, prediction));
  const detail = (row, name) =>
    row.km?.[name] != null
      ? `${figure(row.km[name], 2)} km away`
      : words.columns.has(name) && words.cell(name, row.features[name]);
  const line = (title, own, of, kind) =>
    h(
      "tr",
      { class: kind },
      h("th", { scope: "row" }, title),
      amount(own),
      rows.map((row) => amount(of(row))),
    );
  const weight = sum(rest, (row) => row.weight);
  const remainder =
    weight > 0 &&
    ` The other ${rest.length} rows weigh ${percent(weight, 1)} and average ${words.outcome(sum(rest, (row) => row.weight * row.adjusted) / weight)} once adjusted.`;
  return card(
    "comparables",
    "Comparable rows",
    null,
    table(
      "comparables",
      "Grid of comparable rows",
      [head("Detail"), head("This case", "figure"), ...rows.map((row) => head(rowName(row), "figure"))],
      h(
        "tbody",
        {},
        line(words.subject, "", (row) => words.outcome(row.label), "total"),
        listed.map((name) =>
          line(words.name(name), detail({ features }, name), (row) => [
            detail(row, name),
            step(row.adjustments[name]),
          ]),
        ),
        others.length > 0 &&
          line(`${others.length} more`, "", (row) => step(sum(others, (name) => row.adjustments[name]))),
        line("Adjusted", words.outcome(prediction), (row) => words.outcome(row.adjusted), "total"),
        line("Weight", "", (row) => percent(row.weight, 1)),
      ),
    ),
    note([
      "Each row is adjusted for how it differs from the case. The answer is their weighted mean.",
      remainder,
    ]),
  );
}
