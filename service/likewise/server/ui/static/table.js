// The analyst's table: the case above its neighbours, with the differences shaded.

import { html } from "./dom.js";
import { figure, percent } from "./words.js";

const MOST_COLUMNS = 40;

export function neighborTable(answer, model, words, count) {
  const rows = answer.neighbors.slice(0, count);
  const other = answer.counterexample;
  const compared = other ? [...rows, other] : rows;
  // A place's two fields share one gap.
  const measured = ({ name }) =>
    model.places.find((place) => [place.latitude, place.longitude].includes(name))?.name ?? name;
  // The reasons come first, then the columns that differ most.
  const rank = (column) => {
    const name = measured(column);
    const place = answer.reasons.findIndex((reason) => reason.column === name);
    return place < 0 ? -compared.reduce((sum, row) => sum + row.gaps[name], 0) : place - 1e6;
  };
  const columns = model.columns.toSorted((one, another) => rank(one) - rank(another)).slice(0, MOST_COLUMNS);
  const side = (column) => ({ number: "figure", text: "prose" })[column.type] ?? "";

  function gapCell(row, column) {
    const gap = row.gaps[measured(column)];
    const shading = gap > 0 ? { title: `${percent(gap)} of the distance`, style: { "--gap": gap } } : {};
    const text = words.cell(column, row.features[column.name]);
    return html("td", { class: `${side(column)} ${gap > 0 ? "gap" : ""}`, ...shading }, text);
  }

  const adjusted = model.settings.adjust;
  const adjustments = (row) =>
    model.columns
      .filter(({ name }) => row.adjustments[name])
      .map((column) => `${words.name(column)}: ${figure(row.adjustments[column.name], 3)}`)
      .join("\n");

  const line = (row) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, `Row ${row.row}`),
      html("td", { class: row.label === answer.prediction ? "agrees" : "" }, words.outcome(row.label)),
      adjusted && html("td", { title: adjustments(row) }, words.outcome(row.adjusted)),
      html("td", { class: "figure" }, figure(row.distance, 3)),
      html("td", { class: "figure" }, percent(row.weight)),
      columns.map((column) => gapCell(row, column)),
      model.shown.map((name) => html("td", {}, String(row.info[name] ?? ""))),
    );
  const head = (text, kind) => html("th", { scope: "col", class: kind }, text);
  const heads = [
    ...[head("Case"), head(words.subject), ...(adjusted ? [head("Adjusted")] : [])],
    ...[head("Distance", "figure"), head("Weight", "figure")],
    ...columns.map((column) => head(words.name(column), side(column))),
    ...model.shown.map((name) => head(name)),
  ];
  const own = html(
    "tr",
    { class: "own" },
    html("th", { scope: "row" }, "This case"),
    html("td", {}, words.outcome(answer.prediction)),
    [adjusted && html("td"), html("td"), html("td")],
    columns.map((column) => html("td", { class: side(column) }, words.cell(column, answer.features[column.name]))),
    model.shown.map(() => html("td")),
  );
  const divider = html("th", { colspan: heads.length, scope: "rowgroup" }, "The nearest row with another outcome");
  return html(
    "table",
    {},
    columns.length < model.columns.length && html("caption", {}, `${columns.length} of ${model.columns.length} columns`),
    html("thead", {}, html("tr", {}, heads)),
    html("tbody", {}, own, rows.map(line)),
    other && html("tbody", {}, html("tr", { class: "divider" }, divider), line(other)),
  );
}
