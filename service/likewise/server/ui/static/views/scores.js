// Real scores, from the decisions whose outcomes are known, beside what training expected.

import { h } from "../dom.js";
import { held, state } from "../state.js";
import { capital, figure, percent } from "../words.js";
import { chartWidth, numberAxis } from "./axes.js";
import { amount, card, dimmed, head, note, progress, table } from "./parts.js";

const MEASURES = { rmse: "RMSE", mae: "MAE", roc_auc: "ROC AUC", f1_macro: "Macro F1" };
const titleOf = (measure) => MEASURES[measure] ?? capital(measure.replaceAll("_", " "));
const number = (value) => (value == null ? "–" : figure(value, 3));
const withError = ({ score, error }) => number(score) + (error ? ` ± ${figure(error, 2)}` : "");

function tiles({ measure, expected, overall }) {
  const tile = (title, value, remark) =>
    h("div", { class: "card" }, h("h2", { class: "eyebrow" }, title), h("strong", {}, value), note(remark));
  const promised = (value) => value != null && `Training expected ${number(value)}`;
  return h(
    "div",
    { id: "totals", class: "tiles" },
    tile(titleOf(measure), withError(overall), promised(expected.score)),
    expected.cost != null && tile("Cost of a decision", number(overall.cost), promised(expected.cost)),
    tile("Outcomes known", figure(overall.outcomes), `of ${figure(overall.decisions)} decisions`),
  );
}

function trend({ measure, expected, months }) {
  const [width, height] = [Math.min(chartWidth(state.width, 90), 1046), 240];
  const box = { left: 52, right: width - 8, top: 10, bottom: height - 28 };
  const ordered = months.toSorted((one, other) => one.month.localeCompare(other.month));
  const count = ({ month }) => Number(month.slice(0, 4)) * 12 + Number(month.slice(5, 7));
  const span = count(ordered.at(-1)) - count(ordered[0]) + 1;
  const scored = ordered.filter(({ score }) => score != null);
  const ends = ({ score, error }) => [score - (error ?? 0), score + (error ?? 0)];
  const up = numberAxis({}, [], [...scored.flatMap(ends), expected.score], 5);
  const x = (month) => box.left + ((count(month) - count(ordered[0]) + 0.5) / span) * (box.right - box.left);
  const level = (place) => box.bottom - place * (box.bottom - box.top);
  const y = (score) => level(up.place(score));
  const across = (at, kind) => h("line", { x1: box.left, x2: box.right, y1: at, y2: at, class: kind });
  const every = Math.ceil((span * 64) / (box.right - box.left));
  const labelled = ordered.filter((month) => (count(month) - count(ordered[0])) % every === 0);
  return h(
    "svg",
    {
      class: "chart",
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": `${titleOf(measure)} by month`,
    },
    up.ticks.map(([place, text]) => [
      across(level(place)),
      h("text", { x: box.left - 6, y: level(place) + 4, class: "side" }, text),
    ]),
    labelled.map((month) => h("text", { x: x(month), y: height - 8 }, month.month)),
    expected.score != null && across(y(expected.score), "expected"),
    scored.map((month) =>
      h("line", { class: "error", x1: x(month), x2: x(month), y1: y(ends(month)[0]), y2: y(ends(month)[1]) }),
    ),
    h("polyline", {
      class: "trend",
      points: scored.map((month) => `${x(month)},${y(month.score)}`).join(" "),
    }),
    scored.map((month) => h("circle", { class: "group-0", cx: x(month), cy: y(month.score), r: 4 })),
  );
}

function scoreTable({ measure, expected }, lines, by) {
  const costs = expected.cost != null;
  const heads = [titleOf(measure), ...(costs ? ["Cost"] : []), "Outcomes", "Decisions"].map((text) =>
    head(text, "figure"),
  );
  const cells = (line) => [
    withError(line),
    ...(costs ? [number(line.cost)] : []),
    figure(line.outcomes),
    figure(line.decisions),
  ];
  const rows = lines.map((line) => h("tr", {}, h("th", { scope: "row" }, line[by]), cells(line).map(amount)));
  return table(`by-${by}`, `Scores by ${by}`, [head(capital(by)), ...heads], h("tbody", {}, rows));
}

function groupsCard({ column, summary, measures, groups }, at) {
  const cell = (own, { unit }) => {
    const spelt = { share: percent, points: (gap) => `${(gap * 100).toFixed(1)} pts` }[unit] ?? number;
    const text = own ? `${spelt(own.value)} (${spelt(own.low)} to ${spelt(own.high)})` : "too few";
    return h("td", { class: `figure ${own?.flag ? "flagged" : ""}` }, own?.flag && "▲ ", text);
  };
  const line = (group) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, group.group),
      amount(figure(group.rows)),
      measures.map((each) => cell(group[each.name], each)),
    );
  const heads = [
    head("Group"),
    head("Decisions", "figure"),
    ...measures.map(({ title }) => head(title, "figure")),
  ];
  const title = `Groups by ${state.words.name(column)}`;
  return card(
    `groups${at}`,
    title,
    null,
    note(summary),
    table(`groups${at}`, `Table of ${title}`, heads, h("tbody", {}, groups.map(line))),
    note(measures.map(({ title, meaning }) => `${title}: ${meaning} `)),
  );
}

function content(monitor) {
  if (!monitor.overall.outcomes) {
    const how = "Record one under Decisions, or join a file of them with likewise outcomes.";
    return card(
      "months",
      "Real scores",
      null,
      h("p", { class: "empty" }, `No outcome has arrived yet. ${how}`),
    );
  }
  const meaning = note(
    "By the month of the decision. A bar is one standard error each way; the dashed line is what training expected.",
  );
  return [
    monitor.fallen &&
      h(
        "p",
        { class: "banner" },
        `The latest ${figure(monitor.recent.outcomes)} outcomes are clearly worse than training expected.`,
      ),
    tiles(monitor),
    card(
      "months",
      `${titleOf(monitor.measure)} by month`,
      null,
      meaning,
      trend(monitor),
      scoreTable(monitor, monitor.months, "month"),
    ),
    card("versions", "By version", null, scoreTable(monitor, monitor.versions, "version")),
    ...monitor.groups.map(groupsCard),
  ];
}

export function scoresView() {
  const monitor = held("monitor");
  return h(
    "div",
    { id: "scores-view", class: "stack sheet" },
    progress(monitor, "Working out the scores…"),
    monitor.data && dimmed(monitor.fresh, content(monitor.data)),
  );
}
