// The neighbours around the case's place, to scale. It needs no map tiles.

import { h } from "../dom.js";
import { held, state } from "../state.js";
import { figure, rowName } from "../words.js";
import { chartWidth } from "./axes.js";
import { marksFor } from "./marks.js";
import { card, note, progress } from "./parts.js";

const EARTH_RADIUS = 6371.0088;
const { sin, cos, atan2, hypot } = Math;
const radians = (degrees) => (degrees * Math.PI) / 180;

// Kilometres east and north, on the azimuthal equidistant projection: distances from `origin` are true.
function offset(origin, place) {
  const [from, to, turn] = [origin[0], place[0], place[1] - origin[1]].map(radians);
  const east = cos(to) * sin(turn);
  const north = cos(from) * sin(to) - sin(from) * cos(to) * cos(turn);
  const sine = hypot(east, north);
  const km = EARTH_RADIUS * atan2(sine, sin(from) * sin(to) + cos(from) * cos(to) * cos(turn));
  return sine ? [(east / sine) * km, (north / sine) * km] : [0, 0];
}

function drawing(record, place, points) {
  const placeOf = ({ features }) => [features[place.latitude], features[place.longitude]];
  const known = (cells) => cells.every(Number.isFinite);
  const origin = placeOf(record);
  if (!known(origin)) return note("The case has no place to draw.");
  const near = record.neighbors
    .filter((row) => known(placeOf(row)))
    .map((row) => [row, offset(origin, placeOf(row))]);
  const width = chartWidth(state.width);
  const height = Math.min(width, 420);
  const reach = Math.max(
    0.05,
    ...near.map(([, [east, north]]) => Math.max((Math.abs(east) * height) / width, Math.abs(north))),
  );
  const scale = (height / 2 - 16) / reach;
  const spot = ([east, north]) => {
    const [x, y] = [east * scale, -north * scale];
    return Math.abs(x) < width / 2 && Math.abs(y) < height / 2 ? [x, y] : null;
  };
  const power = 10 ** Math.floor(Math.log10(reach / 2));
  const step = power * [5, 2, 1].find((each) => each * power <= reach / 2);
  const rings = [1, 2, 3, 4].map((count) => count * step);
  const marks = marksFor(record.prediction);
  const viewBox = `${-width / 2} ${-height / 2} ${width} ${height}`;
  const label = `${near.length} neighbours around the case, with a ring every ${figure(step, 3)} km`;
  const sampled = ([longitude, latitude, target]) =>
    known([latitude, longitude]) && marks.sampled(spot(offset(origin, [latitude, longitude])), target);
  return [
    marks.legend(origin),
    h(
      "svg",
      { class: "chart map", viewBox, role: "img", "aria-label": label },
      h(
        "g",
        {},
        rings.map((km) => h("circle", { r: km * scale })),
      ),
      h("g", {}, points.map(sampled)),
      h(
        "g",
        {},
        near.map(([row, km]) =>
          marks.neighbor(spot(km), row.label, `${rowName(row)}: ${figure(hypot(...km), 3)} km`),
        ),
      ),
      h(
        "g",
        {},
        rings.map(
          (km) => km * scale < height / 2 - 12 && h("text", { y: km * scale + 4 }, `${figure(km, 3)} km`),
        ),
      ),
      h("text", { x: 22 - width / 2, y: 20 - height / 2, class: "axis" }, "N ↑"),
      marks.own([0, 0]),
    ),
  ];
}

export function mapCard(record, place, at) {
  const sample = held(`map${at}`);
  const title = `${state.words.name(place.name)}, to scale`;
  return card(
    `map${at}`,
    title,
    null,
    sample.error && progress(sample),
    drawing(record, place, sample.data?.points ?? []),
  );
}
