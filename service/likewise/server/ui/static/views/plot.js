// The case among a sample of training rows, in two columns.

import { h } from "../dom.js";
import { held, state, update } from "../state.js";
import { isPlotted, rowName } from "../words.js";
import { categoryAxis, chartWidth, encoded, numberAxis, short } from "./axes.js";
import { marksFor } from "./marks.js";
import { card, dimmed, menu, note, progress } from "./parts.js";

function chart(sample, record) {
  const { model, words } = state;
  const width = chartWidth(state.width);
  const height = Math.min(360, Math.max(280, width * 0.6));
  const box = { left: 88, right: width - 12, top: 8, bottom: height - 46 };
  const columns = [sample.x, sample.y].map((name) => model.columns.find((column) => column.name === name));
  const cellsOf = ({ features }) => columns.map((column) => encoded(column, features[column.name]));
  const [across, up] = columns.map((column, at) => {
    const [cells, marked] = [sample.points, [record, ...record.neighbors].map(cellsOf)].map((points) =>
      points.map((point) => point[at]),
    );
    const tickCount = at ? 6 : Math.max(Math.floor((box.right - box.left) / 90), 4);
    return column.type === "category"
      ? categoryAxis(column, words, cells, marked)
      : numberAxis(column, cells, marked, tickCount);
  });
  const x = (place) => box.left + place * (box.right - box.left);
  const y = (place) => box.bottom - place * (box.bottom - box.top);
  const spot = (cells, seed) => {
    const places = [across.place(cells[0], seed), up.place(cells[1], seed * 1.7)];
    return places.every((place) => place >= 0 && place <= 1) ? [x(places[0]), y(places[1])] : null;
  };
  const marks = marksFor(record.prediction);
  const own = spot(cellsOf(record), 0);
  const room = Math.floor((box.right - box.left) / across.ticks.length / 7);
  const names = columns.map(({ name }) => words.name(name));
  const label = `This case and its neighbours among the training rows, by ${names.join(" and ")}`;
  const drawing = h(
    "svg",
    { id: "plot", class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    across.ticks.flatMap(([place, text]) => [
      h("line", { x1: x(place), x2: x(place), y1: box.top, y2: box.bottom }),
      h(
        "text",
        { x: x(place), y: box.bottom + 17 },
        short(text, Math.max(room, columns[0].categories ? 3 : 10)),
      ),
    ]),
    up.ticks.flatMap(([place, text]) => [
      h("line", { x1: box.left, x2: box.right, y1: y(place), y2: y(place) }),
      h("text", { x: box.left - 6, y: y(place) + 4, class: "side" }, short(text, 10)),
    ]),
    h("text", { x: x(0.5), y: height - 6, class: "axis" }, short(names[0], 40)),
    h("text", { transform: `translate(11 ${y(0.5)}) rotate(-90)`, class: "axis" }, short(names[1], 36)),
    h(
      "g",
      {},
      sample.points.map((point, at) => marks.sampled(spot(point, at + 1), point[2])),
    ),
    h(
      "g",
      {},
      record.neighbors.map((row) => marks.neighbor(spot(cellsOf(row), row.row), row.label, rowName(row))),
    ),
    marks.own(own),
  );
  return h("div", {}, marks.legend(own), drawing);
}

export function plotCard(record) {
  const sample = held("sample");
  const options = state.model.columns.filter(isPlotted).map(({ name }) => [name, state.words.name(name)]);
  const chosen = (axis) =>
    options.find(([name]) => name === state.axes[axis])?.[0] ?? sample.data?.[axis] ?? "";
  const picker = (axis, text) => {
    const set = (name) => update({ axes: { x: chosen("x"), y: chosen("y"), [axis]: name } });
    return h(
      "span",
      {},
      h("label", { for: `axis-${axis}` }, text),
      menu(chosen(axis), options, set, { id: `axis-${axis}` }),
    );
  };
  return card(
    "plot",
    "The case among the training rows",
    h("div", { class: "axes" }, picker("x", "Across"), picker("y", "Up")),
    progress(sample, "Fetching the rows…"),
    sample.data && dimmed(sample.fresh, chart(sample.data, record)),
    note(
      "A sample of rows in two columns. Neighbours are chosen on all columns, so they need not look nearest here.",
    ),
  );
}
