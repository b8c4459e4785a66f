// Small pieces that several views use.

import { saveRecord } from "../actions.js";
import { h } from "../dom.js";
import { catchUp } from "../loader.js";
import { state } from "../state.js";

// An unusable button stays in the tab order, so that it never takes the focus with it.
export function button(text, act, { off = false, ...props } = {}) {
  const onclick = (event) => off || act(event);
  return h("button", { type: "button", "aria-disabled": off && "true", onclick, ...props }, text);
}

export function form(props, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { novalidate: true, onsubmit, ...props }, ...children);
}

export const textBox = (value, set, props = {}) =>
  h("input", {
    type: "text",
    autocomplete: "off",
    value,
    oninput: ({ target }) => set(target.value),
    ...props,
  });

// `options` are [value, text].
export function menu(value, options, set, props = {}) {
  const items = options.map(([own, text]) => h("option", { value: own }, text));
  return h("select", { value, onchange: ({ target }) => set(target.value), ...props }, items);
}

export const tick = (checked, set, props = {}) =>
  h("input", { type: "checkbox", checked, onchange: ({ target }) => set(target.checked), ...props });

export function choice(label, value, options, set) {
  const radio = (own) =>
    h("input", { type: "radio", name: label, checked: own === value, onchange: () => set(own) });
  const items = options.map(([own, text]) => h("label", {}, radio(own), text));
  return h("div", { class: "switch", role: "radiogroup", "aria-label": label }, items);
}

export function card(id, title, extra, ...children) {
  const heading = h("div", { class: "heading" }, h("h2", { id: `${id}-title` }, title), extra);
  return h(
    "section",
    { id: `${id}-card`, class: "card", "aria-labelledby": `${id}-title` },
    heading,
    ...children,
  );
}

export const note = (text, id) => h("p", { id, class: "note" }, text);
export const fault = (text, id) => h("p", { id, class: "fault", role: "alert" }, text);
export const chip = (text, kind = "", id) => h("span", { id, class: `chip ${kind}` }, text);
export const head = (text, kind) => h("th", { scope: "col", class: kind }, text);
export const amount = (text) => h("td", { class: "figure" }, text);
export const taskFault = (name) => fault(state.task?.name === name && state.task.error);

export function table(id, label, heads, ...bodies) {
  const content = h("table", {}, h("thead", {}, h("tr", {}, heads)), ...bodies);
  return h("div", { id, class: "scroll", tabindex: 0, role: "region", "aria-label": label }, content);
}

// What is out of date is dimmed, and can be neither clicked nor read aloud.
export const dimmed = (fresh, ...children) =>
  h("div", { class: `stack ${fresh ? "" : "stale"}`, inert: !fresh }, ...children);

// Says why something is missing or dimmed.
export function progress({ fresh, error }, waiting, id) {
  if (!error) return h("p", { id, class: "progress", role: "status" }, !fresh && waiting);
  const again = error.passing && button("Try again", catchUp, { class: "plain" });
  return h("p", { id, class: "progress failed", role: "status" }, error.message, " ", again);
}

export const keepButtons = (fresh) => [
  button("Save record", saveRecord, { off: !fresh }),
  button("Print notice", () => window.print(), { off: !fresh }),
];

export function labelInput(value, set, id) {
  const { model, words } = state;
  if (!model.classes.length) return textBox(value, set, { id });
  return menu(
    value,
    [["", "Choose…"], ...model.classes.map((each) => [String(each), words.heading(each)])],
    set,
    { id },
  );
}

// A text with `words` marked. Those of a script without spaces may lie inside other words.
export function marked(text, words = []) {
  if (!words.length) return text;
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("|");
  const letter = "[\\p{sc=Latin}\\p{sc=Greek}\\p{sc=Cyrillic}\\d]";
  const pieces = text.split(new RegExp(`(?<!${letter})(${escaped})(?!${letter})`, "iu"));
  return pieces.map((piece, at) => (at % 2 ? h("mark", {}, piece) : piece));
}
