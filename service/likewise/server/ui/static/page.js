// Talks to the service, and keeps the answer in step with the form. Addresses are relative, for a root path.

import { showAnswer } from "./answer.js";
import { byId, html } from "./dom.js";
import { CaseForm } from "./form.js";
import { casePlot } from "./plot.js";
import { neighborTable } from "./table.js";
import { Words, figure, isWide } from "./words.js";

const TYPING_PAUSE = 120;
const NOTICE_PAUSE = 700;
const FIRST_ROWS = 7;

const notice = byId("notice").attachShadow({ mode: "open" });
let key = "";
let model, words, form, answer, sample, beforeChange, timer;
let allRows = false;
let latest = new AbortController();

class Refusal extends Error {
  constructor(status, detail) {
    super(detail?.[0]?.msg ?? detail ?? `The service answered with status ${status}.`);
    this.status = status;
    this.column = detail?.[0]?.loc?.[2];
  }
}

async function ask(path, { body, accept = "application/json", signal } = {}) {
  const headers = { accept, "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
  if (!response.ok) throw new Refusal(response.status, (await response.json().catch(() => ({}))).detail);
  return accept === "text/html" ? response.text() : response.json();
}

function say(problem) {
  byId("problem").textContent = problem;
  byId("problem").hidden = !problem;
}

// An answer that no longer matches the form is dimmed, and cannot be printed, saved or applied.
function setStale(stale) {
  byId("desk").classList.toggle("stale", stale);
  for (const button of document.querySelectorAll("#print, #save, #changes button")) button.disabled = stale;
}

function askForKey(status) {
  const refused = status === 403 ? "That is the restricted key. This page needs the full key." : "That key was not accepted.";
  byId("key-problem").textContent = key ? refused : "";
  byId("desk").hidden = true;
  byId("gate").hidden = false;
  byId("key").select();
  byId("key").focus();
}

function fail(error) {
  if (error.name === "AbortError") return;
  if (error.status === 401 || (error.status === 403 && key)) return askForKey(error.status);
  setStale(true);
  if (form?.blame(error.column, error.message)) return;
  say(error instanceof Refusal ? error.message : "The service could not be reached. Change a value, or reload, to try again.");
}

function showFacts() {
  const revision = model.revision ? `, revision ${model.revision}` : "";
  byId("model-facts").textContent = `Version ${model.version}${revision} · ${figure(model.rows)} past cases`;
}

// Rows have changed, and the columns have not. The form and the chosen axes stay.
async function followRevision(signal) {
  const { version, revision, rows } = await ask("model", { signal });
  if (version !== model.version) return;
  Object.assign(model, { revision, rows });
  showFacts();
  if (sample) sample = await ask(`plot?${new URLSearchParams({ x: sample.x, y: sample.y })}`, { signal });
}

async function loadModel() {
  const entered = form?.features;
  const previous = model;
  model = await ask("model");
  words = new Words(model);
  form = new CaseForm(byId("fields"), model, words);
  sample = undefined;
  if (previous) form.apply(entered);
  document.title = `${model.name} · Likewise`;
  byId("model-name").textContent = model.name;
  showFacts();
  const plotted = model.columns.filter((column) => !isWide(column));
  byId("plot").closest("section").hidden = !plotted.length;
  for (const id of ["across", "up"]) {
    byId(id).replaceChildren(...plotted.map((column) => html("option", { value: column.name }, words.name(column))));
  }
  byId("gate").hidden = true;
  byId("key").value = "";
  byId("desk").hidden = false;
}

async function refresh() {
  const { signal } = latest;
  const unreadable = form.unreadable;
  if (unreadable) throw new Refusal(422, [{ msg: `Enter a ${unreadable.type}.`, loc: ["body", "features", unreadable.name] }]);
  const audience = document.querySelector("#audience :checked").value;
  const body = { features: form.features, audience, fixed: form.fixed };
  const fresh = await ask("explain", { body, signal }).catch(async (error) => {
    if (error.status !== 422 || (await ask("model", { signal })).version === model.version) throw error;
  });
  if (fresh?.model.version !== model.version) return start(); // another version has gone into service
  if (fresh.model.revision !== model.revision) await followRevision(signal);
  answer = fresh;
  say("");
  form.blame();
  showAnswer(answer, model, words, applyChange);
  setStale(false);
  showEvidence();
  timer = setTimeout(() => loadNotice().catch(fail), NOTICE_PAUSE); // ready for the browser's own Print
}

function update(pause = 0) {
  clearTimeout(timer);
  latest.abort();
  latest = new AbortController();
  notice.replaceChildren(html("p", {}, "The notice is not ready. Use the Print notice button."));
  timer = setTimeout(() => refresh().catch(fail), pause);
}

function showEvidence() {
  const rows = answer.neighbors;
  byId("evidence").hidden = !rows;
  if (!rows) return ["neighbors", "plot"].forEach((id) => byId(id).replaceChildren());
  byId("neighbors").replaceChildren(neighborTable(answer, model, words, allRows ? rows.length : FIRST_ROWS));
  byId("more").hidden = rows.length <= FIRST_ROWS;
  byId("more").textContent = allRows ? `Show the nearest ${FIRST_ROWS}` : `Show all ${rows.length}`;
  if (sample) drawPlot();
  else if (!model.columns.every(isWide)) loadSample({}).catch(fail);
}

async function loadSample(axes) {
  sample = await ask(`plot?${new URLSearchParams(axes)}`);
  byId("across").value = sample.x;
  byId("up").value = sample.y;
  drawPlot();
}

function drawPlot() {
  const width = byId("plot").clientWidth;
  if (sample && answer?.neighbors && width) byId("plot").replaceChildren(...casePlot(sample, answer, model, words, width));
}

// Whichever audience is on screen, what gets printed is the person's notice.
async function loadNotice() {
  const body = { features: form.features, audience: "person", fixed: form.fixed };
  const text = await ask("explain", { body, accept: "text/html", signal: latest.signal });
  const page = new DOMParser().parseFromString(text, "text/html");
  notice.replaceChildren(page.querySelector("style"), page.body);
}

function applyChange(features, undoing = false) {
  beforeChange = form.features;
  form.apply(features);
  byId("undo").hidden = undoing;
  byId("changes-title").focus({ preventScroll: true }); // the pressed button is about to go
  update();
}

function saveRecord() {
  const href = URL.createObjectURL(new Blob([JSON.stringify(answer, null, 2)], { type: "application/json" }));
  html("a", { href, download: `decision-${answer.time.replaceAll(":", "")}.json` }).click();
  URL.revokeObjectURL(href);
}

function start() {
  loadModel().then(() => update(), fail);
}

const on = (id, event, listener) => byId(id).addEventListener(event, listener);
on("gate", "submit", (event) => {
  event.preventDefault();
  // A header holds bytes, and the service compares the key's UTF-8.
  key = String.fromCharCode(...new TextEncoder().encode(byId("key").value.trim()));
  start();
});
on("case", "submit", (event) => event.preventDefault());
on("case", "input", () => {
  byId("undo").hidden = true;
  update(TYPING_PAUSE);
});
on("audience", "change", () => update());
on("reset", "click", () => {
  form.reset();
  byId("undo").hidden = true;
  update();
});
on("undo", "click", () => applyChange(beforeChange, true));
on("more", "click", () => {
  allRows = !allRows;
  showEvidence();
});
for (const id of ["across", "up"]) {
  on(id, "change", () => loadSample({ x: byId("across").value, y: byId("up").value }).catch(fail));
}
on("save", "click", saveRecord);
on("print", "click", () => loadNotice().then(() => window.print(), fail));
window.addEventListener("resize", drawPlot);
start();
