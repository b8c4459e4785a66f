// From the text in the form to the body of a request, or to the faults that stand in its way.

const PLAIN = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const GROUPED = /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;
const AMBIGUOUS = /^[-+]?[1-9]\d{0,2},\d{3}$/;
const DECIMAL_COMMA = /^[-+]?\d*,\d+$/;

class Fault extends Error {}

export function readNumber(typed) {
  const text = typed.trim().replace("−", "-");
  const [whole, pointed] = [text.replaceAll(",", ""), text.replace(",", ".")];
  if (AMBIGUOUS.test(text)) throw new Fault(`Write ${whole} or ${pointed}: a comma could mean either.`);
  const plain = GROUPED.test(text) ? whole : DECIMAL_COMMA.test(text) ? pointed : text;
  if (!PLAIN.test(plain) || !Number.isFinite(Number(plain))) throw new Fault("Enter a number, such as 2.5.");
  return Number(plain);
}

// A category that the model does not know is sent as it is, and the answer warns of it.
function readCell(column, text) {
  if (!text.trim()) return null;
  if (column.type === "number") return readNumber(text);
  return column.categories?.find((each) => String(each) === text) ?? text;
}

export const textOf = (cell) => (Array.isArray(cell) ? JSON.stringify(cell) : String(cell ?? ""));

export const entryOf = (entries, { name }) => entries.get(name) ?? "";

export function openingEntries({ columns, labels }) {
  // A median can carry float noise.
  const tidy = (cell) =>
    typeof cell === "number" && !Number.isInteger(cell) ? Number(cell.toPrecision(14)) : cell;
  const opening = ({ name, type, typical }) =>
    labels.columns[name].example ?? (type === "number" ? tidy(typical) : typical);
  return new Map(columns.map((column) => [column.name, textOf(opening(column))]));
}

// Reads each `[name, read]`, and notes a Fault under its name.
function readAll(readers, faults) {
  const values = [];
  for (const [name, read] of readers) {
    try {
      values.push([name, read()]);
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      faults.set(name, error.message);
    }
  }
  return Object.fromEntries(values);
}

export function readFeatures(columns, entries) {
  const faults = new Map();
  const readers = columns.map((column) => [column.name, () => readCell(column, entryOf(entries, column))]);
  return { features: readAll(readers, faults), faults };
}

function readCondition({ name, test, values, min, max, km }, model) {
  const column = model.columns.find((each) => each.name === name) ?? {};
  if (test === "same") return { same: true };
  if (test === "within") return { within_km: readNumber(km) };
  if (test === "among") {
    if (!values.length) throw new Fault("Choose a value.");
    return values.map((value) => readCell(column, value));
  }
  const ends = Object.entries({ min, max }).filter(([, text]) => text.trim());
  if (!ends.length) throw new Fault("Enter a lowest value, a highest, or both.");
  return Object.fromEntries(ends.map(([end, text]) => [end, readCell(column, text)]));
}

// `body` is null while there is a fault, or no value at all.
export function questionOf({ model, entries, fixed, audience, filters, k }) {
  const { features, faults } = readFeatures(model.columns, entries);
  const filterFaults = new Map();
  const where = readAll(
    filters.map((filter) => [filter.name, () => readCondition(filter, model)]),
    filterFaults,
  );
  const kFault = /^\s*([1-9]\d*)?\s*$/.test(k) ? "" : "Enter a whole number from 1 up.";
  const faulty = faults.size > 0 || filterFaults.size > 0 || kFault !== "";
  const body = {
    features,
    audience,
    fixed: Object.keys(features).filter((name) => fixed.has(name)),
    ...(filters.length > 0 && { where }),
    ...(k.trim() && { k: Number(k) }),
  };
  const blank = Object.values(features).every((cell) => cell === null);
  return { body: faulty || blank ? null : body, faulty, faults, filterFaults, kFault };
}
