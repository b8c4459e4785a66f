// A field for each of the model's columns. All are text or menus: a browser's number and date boxes
// drop a comma, follow the wheel, and keep half-typed values to themselves.

import { edit, reset } from "../actions.js";
import { byId, h } from "../dom.js";
import { entryOf } from "../question.js";
import { shownAnswer, state, update } from "../state.js";
import { isWide } from "../words.js";
import { filtersPanel } from "./filters.js";
import { button, fault, form, menu, note, textBox, tick } from "./parts.js";

const LONGEST_MENU = 200;
const MOST_SUGGESTIONS = 30;

function categoryMenu(column, text, set, props) {
  const options = column.categories.map((each) => [String(each), state.words.cell(column.name, each)]);
  if (text && !options.some(([own]) => own === text)) options.push([text, `${text} (not in this version)`]);
  return menu(text, [...options, ["", "(not known)"]], set, props);
}

function suggestions(column, text, id) {
  const matching = column.categories
    .map(String)
    .filter((each) => each.toLowerCase().includes(text.toLowerCase()));
  return h(
    "datalist",
    { id },
    matching.slice(0, MOST_SUGGESTIONS).map((value) => h("option", { value })),
  );
}

// For the pointer. The box beside it does the same from the keyboard.
function slider({ min, max, whole }, text, set) {
  const step = Math.max(10 ** Math.floor(Math.log10((max - min) / 100 || 1)), whole ? 1 : 0);
  return h("input", {
    type: "range",
    min: Math.ceil(min / step),
    max: Math.floor(max / step),
    value: String(Math.round(Number(text.replace(",", ".")) / step) || 0),
    tabindex: -1,
    "aria-hidden": "true",
    oninput: ({ target }) => set(String(Number((target.value * step).toPrecision(15)))),
  });
}

function control(column, text, set, props) {
  if (column.categories?.length <= LONGEST_MENU) return [categoryMenu(column, text, set, props)];
  const hint = { date: "YYYY-MM-DD", vector: `[${column.length} numbers]` }[column.type];
  const typed = { ...props, placeholder: hint ?? "not known" };
  if (isWide(column)) return [{ ...textBox(text, set, { ...typed, type: null, rows: 4 }), tag: "textarea" }];
  if (column.type === "number") {
    const inputmode = column.min >= 0 && "decimal"; // that keypad has no minus
    return [textBox(text, set, { ...typed, class: "number", inputmode }), slider(column, text, set)];
  }
  const list = column.categories && `${props.id}-known`;
  return [textBox(text, set, { ...typed, list }), list && suggestions(column, text, list)];
}

export function field(column, { id, text, set, problem, changed, extra }) {
  const unit = state.words.unit(column.name);
  const props = { id, "aria-describedby": `${id}-fault`, "aria-invalid": problem && "true" };
  return h(
    "div",
    { class: `field ${changed ? "changed" : ""}` },
    h(
      "label",
      { for: id },
      state.words.name(column.name),
      unit && h("span", { class: "quiet" }, ` (${unit})`),
    ),
    extra,
    h("div", { class: "control" }, control(column, text, set, props)),
    fault(problem, `${id}-fault`),
  );
}

function caseField(column, at) {
  const { entries, fixed, undo, question, words, model } = state;
  const { name } = column;
  const { error } = shownAnswer();
  const fix = (on) =>
    update({ fixed: new Set(on ? [...fixed, name] : [...fixed].filter((each) => each !== name)) });
  const movable =
    !isWide(column) && !model.places.some((place) => [place.latitude, place.longitude].includes(name));
  const box = tick(fixed.has(name), fix, { "aria-label": `Fixed: ${words.name(name)}` });
  return field(column, {
    id: `field-${at}`,
    text: entryOf(entries, column),
    set: (text) => edit(name, text),
    problem: question.faults.get(name) ?? (error?.column === name && error.message),
    changed: undo.length > 0 && entryOf(undo.at(-1), column) !== entryOf(entries, column),
    extra: movable && h("label", { class: "fixed" }, box, "Fixed"),
  });
}

export function caseForm() {
  return form(
    { id: "case", class: "card", "aria-labelledby": "case-title" },
    () => {},
    h(
      "div",
      { class: "heading" },
      h("h2", { id: "case-title" }, "The case"),
      button("Reset", reset, { class: "plain" }),
    ),
    note("Leave a value empty if it is not known. Tick Fixed to keep it out of the changes."),
    button("Skip to the answer", () => byId("answer").focus(), { class: "skip" }),
    filtersPanel(),
    h("div", { id: "fields" }, state.model.columns.map(caseField)),
  );
}
