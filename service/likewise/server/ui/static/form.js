// The form of the case: a field for each of the model's columns.

import { html } from "./dom.js";
import { isWide } from "./words.js";

const LONGEST_MENU = 200;

function menu(column, words, id) {
  const options = column.categories.map((each, at) => html("option", { value: at }, words.cell(column, each)));
  const input = html("select", { id }, options, html("option", { value: "" }, "(not known)"));
  return {
    input,
    get: () => (input.value === "" ? null : column.categories[input.value]),
    set: (value) => (input.value = value === null ? "" : column.categories.indexOf(value)),
  };
}

function typed(column, id) {
  const type = column.type === "date" && column.whole ? "date" : "text";
  const known = column.categories?.slice(0, 5000).map((each) => html("option", { value: String(each) }));
  const input = html("input", { id, type, placeholder: "not known", list: known && `${id}-known` });
  return {
    input,
    extra: known && html("datalist", { id: `${id}-known` }, known),
    get: () => input.value || null,
    set: (value) => (input.value = value ?? ""),
  };
}

function number(column, id) {
  const input = html("input", { id, type: "number", step: column.whole ? 1 : "any", placeholder: "not known" });
  const step = Math.max(10 ** Math.floor(Math.log10((column.max - column.min) / 100 || 1)), column.whole ? 1 : 0);
  const [min, max] = [Math.ceil(column.min / step), Math.floor(column.max / step)];
  // The slider is for the pointer; the box beside it does the same from the keyboard.
  const slider = html("input", { type: "range", min, max, tabindex: -1, "aria-hidden": "true" });
  const follow = () => (slider.value = input.valueAsNumber / step);
  slider.addEventListener("input", () => (input.value = Number((slider.value * step).toPrecision(15))));
  input.addEventListener("input", follow);
  return {
    input,
    extra: slider,
    get: () => (input.value === "" ? null : input.valueAsNumber),
    set(value) {
      input.value = value ?? "";
      follow();
    },
  };
}

// A vector is typed as JSON, which the service reads from text too.
function long(column, id) {
  const placeholder = column.type === "vector" ? `[${column.length} numbers]` : "not known";
  const input = html("textarea", { id, rows: 3, placeholder });
  return { input, get: () => input.value || null, set: (value) => (input.value = value ?? "") };
}

function control(column, words, id) {
  if (isWide(column)) return long(column, id);
  if (column.type === "number") return number(column, id);
  return column.categories?.length <= LONGEST_MENU ? menu(column, words, id) : typed(column, id);
}

export class CaseForm {
  constructor(holder, model, words) {
    this.fields = model.columns.map((column, at) => {
      const field = { column, ...control(column, words, `field-${at}`) };
      const { prefix, suffix } = words.naming(column);
      const unit = (prefix + suffix).trim();
      field.fixed = html("input", { type: "checkbox", "aria-label": `Fixed: ${words.name(column)}` });
      field.fault = html("p", { class: "fault", id: `fault-${at}`, role: "alert" });
      field.input.setAttribute("aria-describedby", field.fault.id);
      field.node = html(
        "div",
        { class: "field" },
        html("label", { for: field.input.id }, words.name(column), unit && html("span", { class: "quiet" }, ` (${unit})`)),
        html("label", { class: "fixed" }, field.fixed, "Fixed"),
        html("div", { class: "control" }, field.input, field.extra),
        field.fault,
      );
      return field;
    });
    holder.replaceChildren(...this.fields.map((field) => field.node));
    this.reset();
  }

  get features() {
    return Object.fromEntries(this.fields.map((field) => [field.column.name, field.get()]));
  }

  get fixed() {
    return this.fields.filter((field) => field.fixed.checked).map((field) => field.column.name);
  }

  // The browser gives a half-typed number as empty, which would be sent as "not known".
  get unreadable() {
    return this.fields.find((field) => field.input.validity.badInput)?.column;
  }

  reset() {
    for (const field of this.fields) {
      const { typical, type, whole } = field.column; // a median can carry float noise
      field.set(type === "number" && !whole ? Number(typical.toPrecision(14)) : typical);
      field.node.classList.remove("changed");
    }
  }

  apply(features) {
    for (const field of this.fields) {
      const named = Object.hasOwn(features, field.column.name);
      field.node.classList.toggle("changed", named && features[field.column.name] !== field.get());
      if (named) field.set(features[field.column.name]);
    }
  }

  // Shows a message at one field and clears the others. Returns whether there is such a field.
  blame(name, message) {
    for (const { column, fault, input } of this.fields) {
      fault.textContent = column.name === name ? message : "";
      input.setAttribute("aria-invalid", column.name === name);
    }
    return this.fields.some((field) => field.column.name === name);
  }
}
