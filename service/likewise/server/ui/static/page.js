// Starts the page: every change of the state draws it all again, and fetches what is then needed.

import { scoreFile } from "./actions.js";
import { byId, render } from "./dom.js";
import { catchUp, loadAnswerNow, loadNeeds } from "./loader.js";
import { showDocument } from "./paper.js";
import { BLANK, shownAnswer, state, update, watch } from "./state.js";
import { shell } from "./views/shell.js";

const LOOK_EVERY = 4000;
const NO_NOTICE = "<p>There is no notice to print, because the case on screen has no answer yet.</p>";

// A view of one case prints as its notice, whichever audience is on screen. Other views print as they are.
function drawPaper() {
  const printsNotice = Boolean(state.needs.answer ?? state.needs.decision);
  const { data, fresh } = printsNotice ? shownAnswer() : {};
  document.body.classList.toggle("prints-notice", printsNotice);
  showDocument(byId("paper"), fresh ? data.notice : printsNotice ? NO_NOTICE : "");
}

function followAddress() {
  const [view, decision = ""] = window.location.hash.slice(1).split("/");
  const { dialog, task, scored, outcome, allRows } = BLANK;
  update({ view: view || "case", decision, dialog, task, scored, outcome, allRows });
}

// Anywhere on the page. Left to itself, the browser would open the file, and the key and the case would be lost.
function takeFile(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  if (event.type !== "drop" || !state.model || state.gate) return;
  window.history.pushState(null, "", "#file");
  followAddress();
  scoreFile(event.dataTransfer.files[0]);
}

watch(() => {
  document.title = state.model ? `${state.model.name} · Likewise` : "Likewise";
  drawPaper();
  render(byId("screen"), shell());
  loadNeeds();
});
window.addEventListener("hashchange", () => {
  followAddress();
  byId("view")?.focus({ preventScroll: true });
  window.scrollTo(0, 0);
});
window.addEventListener(
  "resize",
  () => state.width === window.innerWidth || update({ width: window.innerWidth }),
);
window.addEventListener("dragover", takeFile);
window.addEventListener("drop", takeFile);
window.addEventListener("beforeprint", loadAnswerNow);
window.addEventListener("focus", catchUp);
document.addEventListener("visibilitychange", catchUp);
followAddress();
(async function look() {
  await catchUp();
  setTimeout(look, LOOK_EVERY);
})();
