// The view that suggests a kind of model for an upload, and starts its job. Its subject is the upload's id.

import { learningApi } from "../api/learning.js";
import { byId, element, fill, setText, span } from "../ui/elements.js";
import { busyWith, learningOptions, setTitle, show, showSkipped, shownSubject, views } from "./dialog.js";
import { jobs } from "./jobs.js";
import { counted, inUnits } from "./wording.js";

const chosen = () => byId("kinds").querySelector(":checked")?.value;

function showTiming({ minutes, timing }) {
  byId("new-minutes").placeholder = minutes;
  setText("timing", timing);
}

function cardOf(kind, index) {
  const input = element("input", { type: "radio", name: "kind", value: kind.preset, required: "", onchange: () => showTiming(kind) });
  const picture = byId("kind-pictures").content.children[index]?.cloneNode(true);
  return element("label", {}, input, picture, element("strong", {}, kind.title), span("note", kind.description));
}

/** The user need not wait for the suggestion, and it never overrules a choice. */
async function suggest(id, kinds, signal) {
  setText("suggestion", "Looking at your pictures, to suggest one…");
  byId("suggestion").ariaBusy = true;
  const { preset, why } = await learningApi.suggestion(id).catch(({ message }) => ({ why: `There is no suggestion (${message}). Choose one yourself.` }));
  if (signal.aborted) return;
  byId("suggestion").ariaBusy = null;
  setText("suggestion", why);
  const index = kinds.findIndex((kind) => kind.preset === preset);
  if (index < 0) return;
  const card = byId("kinds").children[index];
  card.append(span("suggested", "Suggested"));
  if (chosen()) return;
  card.control.checked = true;
  showTiming(kinds[index]);
}

views.kind = async (id, signal) => {
  setTitle("New model");
  byId("kind-form").reset();
  fill("kinds", []);
  const [{ kinds }, upload, skipped] = await Promise.all([learningOptions(), learningApi.upload(id), learningApi.skippedInUpload(id)]);
  signal.throwIfAborted();
  byId("upload-preview").src = learningApi.previewUrl(id);
  fill("upload-summary", [element("strong", {}, counted(upload.pictures, "picture")), ` from “${upload.name}”, ${inUnits(upload.bytes)}`]);
  showSkipped("upload-skipped", skipped);
  fill("kinds", kinds.map(cardOf));
  showTiming({ minutes: "", timing: "" });
  byId("new-name").placeholder = upload.name;
  await suggest(id, kinds, signal);
};

async function start() {
  const name = byId("new-name").value.trim() || null;
  const job = await learningApi.learn({ upload: shownSubject("kind"), preset: chosen(), name, minutes: byId("new-minutes").valueAsNumber || null });
  await jobs.refresh();
  show("job", job.id);
}

export function mountKindView() {
  byId("kind-form").onsubmit = (event) => {
    event.preventDefault();
    busyWith(start)({ currentTarget: byId("start-job") });
  };
}
