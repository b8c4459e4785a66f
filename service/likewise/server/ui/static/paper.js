// Shows a whole document of the service's, the notice or the report, in an element's shadow tree.

const shown = new WeakMap();

// The page's policy forbids inline styles, so they are set aside before parsing and applied as objects.
// The service escapes users' text, so these patterns meet only the document's own markup.
function parse(text) {
  const styles = [];
  const bare = text
    .replace(/<style[^>]*>(.*?)<\/style>/gis, (_, css) => {
      styles.push(css);
      return "";
    })
    .replace(/(<[^<>]*\s)style=/g, "$1data-style=");
  const root = new DOMParser().parseFromString(bare, "text/html").documentElement;
  for (const node of root.querySelectorAll("head, #to-page")) node.remove();
  for (const node of root.querySelectorAll("[data-style]")) node.style.cssText = node.dataset.style;
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(
    `:host { all: initial; display: block; } ${styles.join("\n").replaceAll(":root", "html")}`,
  );
  return { root, sheet };
}

function followAnchor(event) {
  const target = event.target.closest("a[href^='#']")?.getAttribute("href").slice(1);
  if (target === undefined) return;
  event.preventDefault();
  const section = event.target.getRootNode().getElementById(target);
  section?.setAttribute("tabindex", "-1");
  section?.focus({ preventScroll: true });
  section?.scrollIntoView();
}

// Margins, page numbers and the size of a `rem` count only outside the shadow tree.
function outerRules(rules) {
  const outer = (rule) => {
    if (rule instanceof CSSPageRule) return rule.cssText;
    if (rule instanceof CSSMediaRule) return `@media ${rule.conditionText} { ${outerRules(rule.cssRules)} }`;
    return rule.selectorText === "html" ? `html { font-size: ${rule.style.fontSize}; }` : "";
  };
  return [...rules].map(outer).join("");
}

function embed(host, text) {
  const { root, sheet } = parse(text);
  const shadow = host.shadowRoot ?? host.attachShadow({ mode: "open" });
  root.addEventListener("click", followAnchor);
  shadow.adoptedStyleSheets = [sheet];
  shadow.replaceChildren(root);
  const outer = new CSSStyleSheet({ media: "print" });
  outer.replaceSync(outerRules(sheet.cssRules));
  shown.set(host, { text, outer });
}

// The page prints by the rules of the document that was last shown.
export function showDocument(host, text) {
  if (shown.get(host)?.text !== text) embed(host, text);
  const { outer } = shown.get(host);
  if (document.adoptedStyleSheets[0] !== outer) document.adoptedStyleSheets = [outer];
}
