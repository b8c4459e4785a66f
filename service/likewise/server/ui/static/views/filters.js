// Which rows may be neighbours, and how many vote: a request's `where` and `k`.

import { byId, h } from "../dom.js";
import { state, update } from "../state.js";
import { isWide } from "../words.js";
import { button, fault, menu, note, textBox } from "./parts.js";

const LONGEST_LIST = 200;
const TESTS = { same: "Same as this case", among: "One of", between: "Between", within: "Within a distance" };

// What can be filtered on, each with its tests.
function subjects({ columns, places, shown }) {
  const ofColumn = (column) => (column.categories ? ["same", "among"] : ["same", "between"]);
  return new Map([
    ...places.map(({ name }) => [name, ["within"]]),
    ...columns.filter((column) => !isWide(column)).map((column) => [column.name, ofColumn(column)]),
    ...shown.map((name) => [name, ["among"]]),
  ]);
}

function valueList({ name, values }, set, label) {
  const categories = state.model.columns.find((column) => column.name === name)?.categories;
  if (!(categories?.length <= LONGEST_LIST)) {
    return textBox(values[0] ?? "", (text) => set({ values: text ? [text] : [] }), { "aria-label": label });
  }
  const option = (each) =>
    h(
      "option",
      { value: String(each), selected: values.includes(String(each)) },
      state.words.cell(name, each),
    );
  const onchange = ({ target }) => set({ values: [...target.selectedOptions].map(({ value }) => value) });
  return h("select", { multiple: true, "aria-label": label, onchange }, categories.map(option));
}

function condition(filter, at, tests) {
  const { filters, words, question } = state;
  const title = words.name(filter.name);
  const set = (change) => update({ filters: filters.with(at, { ...filter, ...change }) });
  const box = (part, hint) =>
    textBox(filter[part], (text) => set({ [part]: text }), {
      placeholder: hint,
      "aria-label": `${title}: ${hint}`,
    });
  const remove = () => {
    update({ filters: filters.toSpliced(at, 1) });
    byId("add-filter").focus();
  };
  const inputs = {
    same: () => [],
    among: () => [valueList(filter, set, `${title}: values`)],
    between: () => [box("min", "lowest"), box("max", "highest")],
    within: () => [box("km", "kilometres"), "km"],
  };
  const options = tests.map((test) => [test, TESTS[test]]);
  return h(
    "div",
    { class: "field" },
    h("label", { for: `filter-${at}` }, title),
    button("Remove", remove, { class: "plain", "aria-label": `Remove the filter on ${title}` }),
    h(
      "div",
      { class: "control" },
      menu(filter.test, options, (test) => set({ test }), { id: `filter-${at}` }),
    ),
    h("div", { class: "control" }, inputs[filter.test]()),
    fault(question.filterFaults.get(filter.name)),
  );
}

export function filtersPanel() {
  const { model, words, filters, k, question } = state;
  const tests = subjects(model);
  const free = [...tests.keys()].filter((name) => !filters.some((filter) => filter.name === name));
  // A menu changes at each arrow key, so adding takes a press of its own.
  const next = free.includes(state.nextFilter) ? state.nextFilter : free[0];
  const add = () => {
    update({
      filters: [...filters, { name: next, test: tests.get(next)[0], values: [], min: "", max: "", km: "2" }],
    });
    byId(`filter-${filters.length}`).focus();
  };
  const choose = menu(
    next,
    free.map((name) => [name, words.name(name)]),
    (nextFilter) => update({ nextFilter }),
    { id: "add-filter" },
  );
  const count = filters.length + (k.trim() ? 1 : 0);
  return h(
    "details",
    { id: "filters" },
    h("summary", {}, "Choose the neighbours", count > 0 && ` (${count} set)`),
    note("Only past cases that meet every filter vote."),
    h(
      "div",
      {},
      filters.map((filter, at) => condition(filter, at, tests.get(filter.name) ?? [filter.test])),
    ),
    free.length > 0 &&
      h(
        "div",
        { class: "field" },
        h("label", { for: "add-filter" }, "Filter on"),
        h("div", { class: "control" }, choose, button("Add", add)),
      ),
    h(
      "div",
      { class: "field" },
      h("label", { for: "k" }, "Number of neighbours"),
      h(
        "div",
        { class: "control" },
        textBox(k, (k) => update({ k }), { id: "k", inputmode: "numeric", placeholder: model.settings.k }),
      ),
      fault(question.kFault),
    ),
  );
}
