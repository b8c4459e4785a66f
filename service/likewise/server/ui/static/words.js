// Names and values as the labels file has them read.

export const capital = (text) => text.replace(/^\p{Ll}+(?= |$)/u, (word) => word[0].toUpperCase() + word.slice(1));
export const percent = (share) => `${Math.round(share * 100)}%`;

export const isWide = (column) => ["text", "vector"].includes(column.type);

export function figure(number, digits = 12, useGrouping = true) {
  const size = Math.abs(number);
  const notation = size && (size < 1e-6 || size >= 1e15) ? "scientific" : "standard";
  return number.toLocaleString("en", { maximumSignificantDigits: digits, notation, useGrouping });
}

function spelt(naming, value, isAmount, digits, grouped) {
  if (value === null) return "not given";
  if (Array.isArray(value)) return `(${value.length} numbers)`;
  if (Object.hasOwn(naming.values, String(value))) return naming.values[String(value)];
  if (!isAmount || typeof value !== "number") return String(value);
  return `${value < 0 ? "-" : ""}${naming.prefix}${figure(Math.abs(value), digits, grouped)}${naming.suffix}`;
}

export class Words {
  constructor(model) {
    this.model = model;
    this.subject = capital(model.labels.target.name);
  }

  naming(column) {
    return this.model.labels.columns[column.name];
  }

  name(column) {
    return capital(this.naming(column)?.name ?? column.name.replaceAll("_", " "));
  }

  cell(column, value) {
    const years = column.whole && column.min >= 1000 && column.max <= 2200;
    return spelt(this.naming(column), value, column.type === "number", 12, !years);
  }

  outcome(value, digits = 6) {
    return spelt(this.model.labels.target, value, !this.model.classes.length, digits, true);
  }
}
