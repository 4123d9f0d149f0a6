// The model picker. It shows each model's samples, which the server sends without loading the model.

import { toBlob } from "../api/base64.js";
import { api } from "../api/client.js";
import { editsParts, models, session } from "../state/index.js";
import { showText } from "./dialogs.js";
import { button, byId, element, fill, lazyThumbnail, onClick, setShown, setText, span } from "./elements.js";

const PREVIEWS = 3;
// More than this do not fit in the top bar.
const IN_A_ROW = 7;
const NO_SAMPLE = "/static/portrait.svg";

/** A model with no samples draws one. */
function openSample({ name, samples }) {
  const read = async () => (samples.length > 0 ? api.file(samples[0]) : toBlob((await api.shuffle({ model: name })).image));
  return session.open("Sample 1", read, name);
}

/** Opens the current picture's file with another model. */
export function reopenWith(model) {
  const { name, original } = session.step.source;
  return session.open(name, () => toBlob(original), model.name);
}

/**
 * Takes along a photograph that the model was suggested for. Otherwise goes back to what was last done with the model,
 * or else opens its first sample or asks for a photograph.
 */
export function switchTo(model) {
  const { steps, index } = session.history;
  // Choosing the current model cancels the change to another.
  if (model === session.model) return session.goTo(index);
  const source = session.step?.source;
  if (model.name === source?.suggestedModel) return reopenWith(model);
  const earlier = steps.slice(0, index + 1).findLast((step) => step.source.model === model.name);
  if (earlier) return session.repeat(earlier, `Returned to ${model.name}`);
  if (!editsParts(model)) return openSample(model);
  // A photograph that is waiting for the downloads goes on waiting.
  if (model !== session.pendingModel) session.waitForPhotograph(model);
}

function previewsOf(model, count) {
  const urls = model.samples.length === 0 && editsParts(model) ? [NO_SAMPLE] : model.samples;
  return urls.slice(0, count).map(lazyThumbnail);
}

function buttonOf(model) {
  const { name, description } = model;
  const onclick = async ({ currentTarget }) => {
    byId("models").togglePopover(false);
    currentTarget.ariaBusy = true;
    await switchTo(model);
    currentTarget.ariaBusy = null;
  };
  return button(
    { title: description, "aria-label": name, "data-model": name, onclick },
    span("previews", ...previewsOf(model, PREVIEWS)),
    element("strong", {}, name),
    span("note", description),
  );
}

export function mountModelPicker() {
  fill("models", models.map(buttonOf));
  setShown("model-choice", models.length > 1);
  byId("model-choice").classList.toggle("few", models.length <= IN_A_ROW);
}

onClick("about-model", () => session.chosen && showText(`About “${session.chosen.name}”`, "Model card", session.chosen.card));

session.on("model", (model) => {
  for (const option of byId("models").children) option.ariaPressed = option.dataset.model === model.name;
  setText("model-name", model.name);
  fill("model-preview", previewsOf(model, 1));
});
