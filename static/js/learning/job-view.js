// The view that follows a job, and the chips that show jobs beside the editor. Its subject is the job's id.

import { learningApi } from "../api/learning.js";
import { capitalised, library, modelNamed, notify } from "../state/index.js";
import { confirmed } from "../ui/dialogs.js";
import { button, byId, element, fill, isDialogOpen, listItem, refill, setShown, setText, setWarnings, span, withCode } from "../ui/elements.js";
import { busyWith, openInEditor, setTitle, show, showSkipped, shownSubject, views } from "./dialog.js";
import { isActive, jobs } from "./jobs.js";
import { adviceOf, amountOf, counted, joined, stageOf, timeOf } from "./wording.js";

const LONGER = 3;
const MOST_MINUTES = 1440;

/** By key, what each part of the page was last drawn from. Redrawing a button under the pointer would lose a click. */
const drawn = new Map();

function whenChanged(key, facts, draw) {
  if (drawn.get(key) === JSON.stringify(facts)) return;
  drawn.set(key, JSON.stringify(facts));
  draw();
}

function setProgress(bar, { done, total }) {
  if (total) bar.value = done / total;
  else bar.removeAttribute("value");
}

function actionsOf(job, reviewable) {
  const { id, model, state, usable, preset, verdict } = job;
  const action = (label, run, primary) => button({ class: `button ${primary ? "primary" : ""}`, "data-control": label, onclick: busyWith(run) }, label);
  const thenRefresh = (ask) => () => ask().then(() => jobs.refresh());
  const discard = async () => {
    const lost = state === "done" ? "The server’s copy of your pictures will be gone, which frees its disk." : "The pictures that you sent, and all that was left to learn from them, will be gone.";
    const text = usable ? `${lost} The model stays as it is.` : lost;
    if (!(await confirmed("Discard this job?", text, "Discard"))) return;
    await learningApi.deleteJob(id);
    await show("models");
  };
  const stopped = state === "cancelled" || state === "failed";
  const learned = state === "done" && preset;
  const failed = verdict?.grade === "failed";
  const minutes = Math.min(Math.ceil(LONGER * job.minutes), MOST_MINUTES);
  return [
    isActive(job) && state !== "cancelling" && action("Cancel the job", thenRefresh(() => learningApi.cancel(id))),
    !isActive(job) && action("Discard the job", discard),
    preset && (state === "failed" || (learned && verdict?.grade !== "good")) && action("Try another kind", () => show("kind", job.upload), learned && failed),
    learned && preset !== "photo-parts" && action(`Go on to ${counted(minutes, "minute")}`, thenRefresh(() => learningApi.resume(id, minutes))),
    stopped && action("Resume", thenRefresh(() => learningApi.resume(id)), !usable),
    reviewable && action("Review the parts", () => show("review", model)),
    usable && action("Open in the editor", () => openInEditor(model), !(learned && failed)),
  ].filter(Boolean);
}

function noteOf(job) {
  if (jobs.unreachable) return "The server does not answer. The job resumes when the server is back.";
  if (job.state === "cancelled") return "It keeps what it has done, and can go on from there.";
  if (!isActive(job)) return job.summary;
  return `${job.usable && job.preset ? "The model can be used already. " : ""}You can close this and edit meanwhile, or leave the page.`;
}

function showVerdict(verdict) {
  setShown("job-verdict", verdict);
  if (!verdict) return;
  byId("job-verdict").dataset.grade = verdict.grade;
  setText("verdict-grade", capitalised(verdict.grade));
  fill("verdict-why", withCode(verdict.why));
  fill("verdict-advice", withCode(adviceOf(verdict)));
}

function render() {
  const job = jobs.find(shownSubject("job"));
  if (!job) return;
  const { id, model, state, usable, sheet, verdict } = job;
  /** Asks the server something, and draws the answer unless the job has moved on. A failure is tried at the next poll. */
  const whenAnswered = (key, facts, ask, draw) =>
    whenChanged(key, facts, () => ask().then((answer) => drawn.get(key) === JSON.stringify(facts) && draw(answer), () => drawn.delete(key)));

  setTitle(job.preset ? `${isActive(job) ? "Learning " : ""}“${model}”` : `Add pictures to “${model}”`);
  whenChanged("stage", stageOf(job), () => setText("job-stage", stageOf(job)));
  setText("job-amount", amountOf(job));
  setShown("job-progress", isActive(job));
  setProgress(byId("job-progress"), job);
  setText("job-note", noteOf(job));
  setWarnings("job-problem", job.problem ? [capitalised(job.problem)] : []);
  whenChanged("verdict", verdict, () => showVerdict(verdict));
  setShown("job-sheet", sheet || (job.preset && isActive(job)));
  setShown("job-sheet-image", sheet);
  whenChanged("sheet", sheet, () => sheet && byId("job-sheet-image").setAttribute("src", sheet));
  whenAnswered("skipped", [id, job.skipped], () => learningApi.skippedInJob(id), (files) => showSkipped("job-skipped", files));
  const ownModels = async () => (usable ? learningApi.ownModels() : []);
  const showActions = (own) => refill("job-actions", actionsOf(job, own.some(({ name, can_review: can }) => can && name === model)));
  whenAnswered("actions", [id, state, usable, verdict], ownModels, showActions);
}

views.job = async (id) => {
  for (const key of drawn.keys()) if (key !== "chips") drawn.delete(key);
  fill("job-actions", []);
  showSkipped("job-skipped", []);
  byId("job-sheet-image").removeAttribute("src");
  if (!jobs.find(id)) await jobs.refresh();
  if (jobs.find(id)) render();
  else await show("models");
};

/** A job has a chip until it is done and the editor lists its model. */
function renderChips() {
  const shown = jobs.all.filter((job) => job.state !== "done" || (job.usable && !modelNamed(job.model)));
  const chipOf = ({ id, model }) =>
    listItem(button({ onclick: () => show("job", id) }, element("strong", { class: "truncated" }, model), span("note"), element("progress", { "aria-hidden": true })));
  whenChanged("chips", shown.map(({ id, model }) => [id, model]), () => refill("job-chips", shown.map(chipOf)));
  shown.forEach((job, index) => {
    const [, note, bar] = byId("job-chips").children[index].firstChild.children;
    note.textContent = joined(stageOf(job), timeOf(job));
    bar.hidden = !isActive(job);
    setProgress(bar, job);
  });
}

export function mountJobView() {
  const announce = (text) => isDialogOpen() || notify(text);
  jobs.on("change", render);
  jobs.on("change", renderChips);
  jobs.on("usable", (job) => isActive(job) && announce(`“${job.model}” can be used. Find it under Your models.`));
  jobs.on("ended", (job) => {
    announce(joined(`“${job.model}”: ${stageOf(job)}`, job.verdict && `The verdict is “${job.verdict.grade}”`));
    if (library.model?.name === job.model) library.catchUp().catch(() => {});
  });
}
