// The case above its neighbours, with the differences shaded.

import { openDialog, startCorrection } from "../actions.js";
import { h } from "../dom.js";
import { FIRST_ROWS } from "../needs.js";
import { state, update } from "../state.js";
import { figure, percent, rowName } from "../words.js";
import { amount, button, card, head, marked, note, table, taskFault } from "./parts.js";

const MOST_COLUMNS = 40;
const kindOf = (column) => ({ number: "figure", text: "prose" })[column.type] ?? "";

// A place's two columns share one gap.
function gapOf(row, { name }) {
  const place = state.model.places.find(({ latitude, longitude }) => [latitude, longitude].includes(name));
  return row.gaps?.[place?.name ?? name] ?? 0;
}

// The reasons come first, then the columns that differ most.
function ranked(reasons, rows) {
  const rank = (column) => {
    const place = reasons.findIndex((reason) => reason.column === column.name);
    return place < 0 ? -rows.reduce((sum, row) => sum + gapOf(row, column), 0) : place - 1e6;
  };
  const ranks = new Map(state.model.columns.map((column) => [column, rank(column)]));
  return state.model.columns
    .toSorted((one, other) => ranks.get(one) - ranks.get(other))
    .slice(0, MOST_COLUMNS);
}

function cell(row, column, reasons) {
  const gap = gapOf(row, column);
  const text = state.words.cell(column.name, row.features[column.name]);
  const shading = gap > 0 &&
    column.type !== "text" && { title: `${text}: ${percent(gap)} of the distance`, style: { "--gap": gap } };
  const telling = reasons.find((reason) => reason.column === column.name)?.words;
  return h("td", { class: `${kindOf(column)} ${shading ? "gap" : ""}`, ...shading }, marked(text, telling));
}

function rowButtons(row) {
  const own = (text, act) => button(text, act, { class: "plain", "aria-label": `${text} ${rowName(row)}` });
  const erase = () => openDialog({ kind: "erase", row });
  return h("td", {}, row.features && [own("Correct", () => startCorrection(row)), own("Erase", erase)]);
}

// `rows` are those of the record's neighbours to list. One without `features` could not be looked up.
export function neighborsCard(record, rows) {
  const { model, words, allRows } = state;
  const { reasons = [], counterexample, neighbors } = record;
  const columns = ranked(reasons, rows);
  const { write } = model.access;
  const cells = (row) => [
    ...columns.map((column) => cell(row, column, reasons)),
    ...model.shown.map((name) => h("td", {}, row.info?.[name]?.toString())),
  ];
  const line = (row) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, rowName(row)),
      write && rowButtons(row),
      h(
        "td",
        { class: row.label === record.prediction && "agrees" },
        row.features ? words.outcome(row.label) : row.untraced ? "In an earlier version" : "No longer held",
      ),
      amount(figure(row.distance, 3)),
      amount(percent(row.weight, 1)),
      row.features ? cells(row) : h("td", { colspan: columns.length + model.shown.length }),
    );
  const heads = [
    head("Case"),
    write && head("Change"),
    head(words.subject),
    head("Distance", "figure"),
    head("Weight", "figure"),
    ...columns.map((column) => head(words.name(column.name), kindOf(column))),
    ...model.shown.map((name) => head(words.name(name))),
  ];
  const own = h(
    "tr",
    { class: "own" },
    h("th", { scope: "row" }, "This case"),
    write && h("td"),
    [h("td", {}, words.outcome(record.prediction)), h("td"), h("td")],
    cells({ features: record.features }),
  );
  const divider = h(
    "th",
    { colspan: heads.filter(Boolean).length, scope: "rowgroup" },
    "The nearest row with another outcome",
  );
  const more = allRows ? `Show the nearest ${FIRST_ROWS}` : `Show more of the ${neighbors.length}`;
  const shaded = "The darker a cell, the more of the distance it accounts for.";
  return card(
    "neighbors",
    "The case beside its neighbours",
    neighbors.length > FIRST_ROWS && button(more, () => update({ allRows: !allRows }), { class: "plain" }),
    note([
      rows[0]?.gaps
        ? columns.some(({ type }) => type !== "text") && shaded
        : "The rows that voted, as they stand today.",
      columns.length < model.columns.length &&
        ` ${columns.length} of ${model.columns.length} columns are shown.`,
    ]),
    taskFault("look"),
    table(
      "neighbors",
      "Table of neighbours",
      heads,
      h("tbody", {}, own, rows.map(line)),
      counterexample && h("tbody", {}, h("tr", { class: "divider" }, divider), line(counterexample)),
    ),
  );
}
