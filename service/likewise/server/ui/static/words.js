// Names and values as the labels file has them read.

export const capital = (text) =>
  text.replace(/^\p{Ll}+(?= |$)/u, (word) => word[0].toUpperCase() + word.slice(1));
export const moment = (time) => `${time.slice(0, 10)} ${time.slice(11, 16)} UTC`;
export const rowName = (row) => (row.id == null || row.id === row.row ? `Row ${row.row}` : String(row.id));

export const isWide = (column) => ["text", "vector"].includes(column.type);
export const isPlotted = (column) => ["number", "date", "category"].includes(column.type);

export function percent(share, decimals = 0) {
  return `${Number((share * 100).toFixed(decimals))}%`;
}

export function figure(number, digits = 12, useGrouping = true) {
  const size = Math.abs(number);
  const notation = size && (size < 1e-6 || size >= 1e15) ? "scientific" : "standard";
  return number.toLocaleString("en", { maximumSignificantDigits: digits, notation, useGrouping });
}

// Python and JavaScript spell a few numbers differently, so a class's key may have to be found by value.
export function ofClass(byClass, label) {
  const keys = Object.keys(byClass);
  return byClass[keys.find((key) => key === String(label)) ?? keys.find((key) => Number(key) === label)];
}

function spelt(naming, value, { amount, digits = 12, grouped = true }) {
  if (value == null) return "not given";
  if (Array.isArray(value)) return `(${value.length} numbers)`;
  if (Object.hasOwn(naming.values, String(value))) return naming.values[String(value)];
  if (!amount || typeof value !== "number") return String(value);
  const suffix = (Math.abs(value) === 1 && naming.singular) || naming.suffix;
  return `${value < 0 ? "−" : ""}${naming.prefix}${figure(Math.abs(value), digits, grouped)}${suffix}`;
}

// A unit in the labels file comes before one that the table's own cells had.
function namingOf({ name, unit = "" }, naming) {
  const own = { ...naming, name: naming.name === name ? name.replaceAll("_", " ") : naming.name };
  if (own.prefix || own.suffix || !unit) return own;
  return /^\p{Sc}$/u.test(unit)
    ? { ...own, prefix: unit }
    : { ...own, suffix: unit === "%" ? unit : ` ${unit}` };
}

// Columns go by name, since a past decision may have some that this version lacks.
export class Words {
  constructor({ columns, labels, classes, target }) {
    const named = (column) => [column.name, { column, ...namingOf(column, labels.columns[column.name]) }];
    this.columns = new Map(columns.map(named));
    this.target = namingOf({ name: target }, labels.target);
    this.subject = capital(this.target.name);
    this.regression = !classes.length;
  }

  name(name) {
    return capital(this.columns.get(name)?.name ?? name.replaceAll("_", " "));
  }

  unit(name) {
    const { prefix, suffix } = this.columns.get(name);
    return (prefix + suffix).trim();
  }

  cell(name, value) {
    const { column = {}, ...naming } = this.columns.get(name) ?? { values: {} };
    const years = column.whole && column.min >= 1000 && column.max <= 2200;
    return spelt(naming, value, { amount: column.type === "number", grouped: !years });
  }

  outcome(value, digits = 6) {
    return spelt(this.target, value, { amount: this.regression, digits });
  }

  heading(value) {
    return this.regression ? this.outcome(value) : capital(this.outcome(value));
  }

  // A step in the target, to the precision at which `beside` is shown.
  step(amount, beside) {
    const unit = 10 ** (Math.floor(Math.log10(Math.abs(beside) || 1)) - 5);
    const size = Math.round(Math.abs(amount) / unit) * unit;
    return size ? `${amount < 0 ? "−" : "+"}${this.outcome(size)}` : "";
  }
}
