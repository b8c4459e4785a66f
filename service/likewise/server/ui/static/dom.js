// Views describe elements with `h`, and `render` makes the page match. A string is only ever text.

const SVG = "http://www.w3.org/2000/svg";
const drawn = new WeakMap();

// Beside attributes, `props` takes `style` as an object, `value`, `checked` and `selected`, handlers such as
// `onclick`, and `after(element)`. A child that is false or null keeps its place, so its siblings keep theirs.
export const h = (tag, props = {}, ...children) => ({ tag, props, children: children.flat(2) });

export const byId = (id) => document.getElementById(id);

export function render(parent, children) {
  children.forEach((child, at) => {
    const old = parent.childNodes[at];
    const node = child?.tag ? element(parent, old, child) : text(old, child);
    if (node !== old) old ? old.replaceWith(node) : parent.append(node);
    if (child?.tag) fill(node, child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function text(old, child) {
  const data = child === false ? "" : String(child ?? "");
  return old instanceof Text && old.data === data ? old : new Text(data);
}

function element(parent, old, { tag, props }) {
  if (old?.localName === tag && old.id === (props.id ?? "")) return old;
  return document.createElementNS(tag === "svg" ? SVG : parent.namespaceURI, tag);
}

function fill(node, { props: { value, checked, selected, style, after, ...props }, children }) {
  const before = drawn.get(node) ?? {};
  for (const name of Object.keys({ ...before, ...props })) {
    const given = props[name];
    if (given === before[name]) continue;
    if (name.startsWith("on")) node[name] = given ?? null;
    else if (given === false || given == null) node.removeAttribute(name);
    else node.setAttribute(name, given === true ? "" : given);
  }
  drawn.set(node, props);
  node.removeAttribute("style");
  for (const [name, each] of Object.entries(style ?? {})) node.style.setProperty(name, each);
  render(node, children);
  // Setting an equal value would move the caret.
  for (const [name, each] of Object.entries({ value, checked, selected })) {
    const unset = name === "value" && node.localName === "option" && !node.hasAttribute(name);
    if (each !== undefined && (unset || node[name] !== each)) node[name] = each;
  }
  after?.(node);
}
