// The view that lists a user's own models and their jobs, and renames, deletes, exports and imports them.

import { api } from "../api/client.js";
import { learningApi } from "../api/learning.js";
import { capitalised, refreshModels } from "../state/index.js";
import { askName, confirmed } from "../ui/dialogs.js";
import { button, byId, element, icon, iconButton, lazyThumbnail, listItem, onClick, refill, setShown, span } from "../ui/elements.js";
import { busyWith, learningOptions, openInEditor, setTitle, show, shownSubject, trying, views } from "./dialog.js";
import { jobs } from "./jobs.js";
import { adviceOf, inUnits, joined, stageOf, timeOf } from "./wording.js";

const jobText = (job) => (job.state === "done" ? "See how its job went" : joined(stageOf(job), timeOf(job)));

async function rename(name) {
  const wanted = await askName("Rename this model", name, "Rename");
  if (!wanted || wanted === name) return;
  await learningApi.renameModel(name, wanted);
  await refreshModels();
  await refresh();
}

/** The server would refuse too, but only after the pictures had been sent. */
function addPictures(name) {
  const job = jobs.of(name);
  if (job && job.state !== "done") throw new Error(`The last job of “${name}” has not finished. Let it finish, or discard it.`);
  return show("pictures", name);
}

async function remove(name) {
  const text = `“${name}” will be gone for good, with its library, its kept slots and its saved prompts.`;
  if (!(await confirmed("Delete this model?", text, "Delete"))) return;
  await learningApi.deleteModel(name);
  await refresh();
}

function controlsOf({ name, can_review: reviewable }, isWhole) {
  const control = (label, run) => ({ "aria-label": label, "data-control": label, onclick: busyWith(run) });
  const tool = (picture, label, run) => iconButton(picture, label, control(label, run));
  const exporting = `Export “${name}” as one file`;
  const usable = [
    reviewable && button({ class: "button", ...control(`Review “${name}”`, () => show("review", name)) }, "Review"),
    button({ class: "button", ...control(`Open “${name}”`, () => openInEditor(name)) }, "Open"),
    tool("picture", `See the pictures of “${name}”`, () => show("held", name)),
    tool("plus", `Add pictures to “${name}”`, () => addPictures(name)),
    tool("rename", `Rename “${name}”`, () => rename(name)),
    element("a", { class: "icon-button", href: learningApi.exportUrl(name), download: "", title: exporting, "aria-label": exporting }, icon("download")),
  ];
  return [...(isWhole ? usable : []), tool("bin", `Delete “${name}”`, () => remove(name))];
}

/** `own` is from /own-models and `listed` from /models. A job that has made no model yet has neither. */
function rowOf(name, own, listed) {
  const job = jobs.of(name);
  const verdict = own?.verdict;
  const grade = verdict && element("span", { class: "grade", "data-grade": verdict.grade }, capitalised(verdict.grade));
  const note = own && (listed ? (verdict?.why ?? listed.description) : "It is damaged, or from a newer Slotpaint.");
  return listItem(
    span("cover", listed?.samples[0] ? lazyThumbnail(listed.samples[0]) : icon("picture")),
    span(
      "about",
      span("name", element("strong", { class: "truncated" }, name), grade),
      note && element("span", { class: "note truncated", title: joined(note, verdict && adviceOf(verdict)) }, note),
      job && button({ class: "link", "data-job": job.id, "data-control": job.id, onclick: () => show("job", job.id) }, jobText(job)),
    ),
    span("controls", ...(own ? controlsOf(own, listed) : [])),
  );
}

async function refresh() {
  const [own, { models: listed }] = await Promise.all([learningApi.ownModels(), api.models(), jobs.refresh()]);
  const named = (models, name) => models.find((model) => model.name === name);
  const names = [...new Set([...jobs.all.map(({ model }) => model).toReversed(), ...own.map(({ name }) => name)])];
  refill("own-models", names.map((name) => rowOf(name, named(own, name), named(listed, name))));
  setShown("no-own-models", names.length === 0);
}

async function sendModel(file) {
  const { request_bytes: most } = (await learningOptions()).limits;
  if (file.size > most) throw new Error(`“${file.name}” is larger than ${inUnits(most)}, which is the limit for one file.`);
  await learningApi.importModel(file);
  await refresh();
}

/** With a `file`, that is imported too. */
views.models = async (_, signal, file) => {
  setTitle("Your models");
  await refresh();
  if (file) await busyWith(() => sendModel(file))({ currentTarget: byId("import-model") });
};

export const importModel = (file) => show("models", "", file);

export function mountModelsView() {
  const input = byId("import-file");
  onClick("import-model", () => input.click());
  input.onchange = () => {
    importModel(input.files[0]);
    input.value = "";
  };
  onClick("another-model", () => show("pictures"));
  jobs.on("usable ended", () => shownSubject("models") !== undefined && trying(refresh));
  jobs.on("change", () => {
    for (const link of byId("own-models").querySelectorAll("[data-job]")) {
      const job = jobs.find(link.dataset.job);
      if (job) link.textContent = jobText(job);
    }
  });
}
