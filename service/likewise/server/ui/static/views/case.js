// The view in which a case is tried: its form, its answer, and for the analyst its evidence.

import { openDialog } from "../actions.js";
import { byId, h } from "../dom.js";
import { FIRST_ROWS } from "../needs.js";
import { shownAnswer, state, update } from "../state.js";
import { changesCard, reasonsCard, verdictCard } from "./answer.js";
import { comparablesCard } from "./comparables.js";
import { caseForm } from "./form.js";
import { mapCard } from "./map.js";
import { neighborsCard } from "./neighbors.js";
import { button, choice, dimmed, keepButtons, progress } from "./parts.js";
import { plotCard } from "./plot.js";

const AUDIENCES = [
  ["person", "For the person"],
  ["analyst", "For the analyst"],
];

function evidence(record) {
  const rows = state.allRows ? record.neighbors : record.neighbors.slice(0, FIRST_ROWS);
  return [
    record.neighbors[0]?.adjustments && comparablesCard(record),
    neighborsCard(record, rows),
    ...state.model.places.map((place, at) => mapCard(record, place, at)),
    state.needs.sample && plotCard(record),
  ];
}

function toolbar(fresh) {
  const decide = () => openDialog({ kind: "decide", id: "", audit: new Map() });
  return h(
    "div",
    { class: "toolbar" },
    choice("Explain for", state.audience, AUDIENCES, (audience) => update({ audience })),
    keepButtons(fresh),
    state.model.access.decisions &&
      button("Make decision…", decide, { class: "primary", off: !fresh || Boolean(state.made) }),
  );
}

// Why the answer is dimmed or missing.
function delay({ data, error }) {
  const { body, faulty } = state.question;
  const below = data ? " The answer below is for an earlier case." : "";
  if (faulty || error?.column)
    return { error: { message: `Correct the marked value to get an answer.${below}` } };
  if (!body) return { waiting: `Enter a value to get an answer.${below}` };
  if (error) return { error: { message: error.message + below, passing: error.passing } };
  return { waiting: `Waiting for the service…${below}` };
}

function recorded({ made }) {
  if (!made) return null;
  const { decision, id } = made.record;
  const link = h("a", { href: `#decisions/${decision}` }, "Open its record");
  const stands = shownAnswer().data === made;
  const text = `${stands ? "This decision" : "A decision on this case"}${id == null ? "" : `, for ${id},`} is recorded.  `;
  return h("p", { id: "recorded", class: "banner done", role: "status" }, text, link);
}

function glance(record, fresh) {
  const outcome = fresh ? state.words.heading(record.prediction) : "No answer yet";
  const parts = [h("span", {}, `${outcome} ↓`), fresh && record.review && h("strong", {}, "Needs review")];
  return button(parts, () => byId("answer").focus(), { id: "glance", title: "Go to the answer" });
}

export function caseView() {
  const answer = shownAnswer();
  const { fresh, data: { record } = {} } = answer;
  const { error, waiting } = fresh ? {} : delay(answer);
  const pair = record && h("div", { class: "pair" }, reasonsCard(record), changesCard(record));
  return h(
    "div",
    { id: "desk" },
    caseForm(),
    h(
      "div",
      {
        id: "answer",
        class: "stack",
        tabindex: -1,
        "aria-busy": String(Boolean(waiting && state.question.body)),
      },
      toolbar(fresh),
      progress({ fresh, error }, waiting, "why"),
      recorded(state),
      record && dimmed(fresh, verdictCard(record), pair, record.neighbors && evidence(record)),
    ),
    h("p", { class: "unseen", role: "status" }, fresh && record.summary),
    glance(record, fresh),
  );
}
