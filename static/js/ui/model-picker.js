// The model picker. It shows each model's samples, which the server sends without loading the model.

import { api } from "../api/client.js";
import { showText } from "./dialogs.js";
import { byId, element, thumbnail } from "./elements.js";
import { toBlob } from "./images.js";

const PREVIEWS = 3;
// More than this do not fit in the top bar.
const IN_A_ROW = 7;
const NO_SAMPLE = "/static/portrait.svg";

export const sampleName = (index) => `Sample ${index + 1}`;

/** A model with no samples draws one. */
function openSample(session, { name, samples }) {
  const drawn = async () => toBlob((await api.shuffle({ model: name })).image);
  return session.open(sampleName(0), samples.length > 0 ? () => api.file(samples[0]) : drawn, name);
}

/**
 * Takes along a photograph that the model was suggested for. Otherwise goes back to what was last done with the model,
 * or else opens its first sample or asks for a photograph.
 */
export function switchTo(session, model) {
  const { steps, index } = session.history;
  // While another model is on its way, the current one is chosen by staying.
  if (model === session.model) return session.goTo(index);
  const { name, original, suggestedModel } = session.step?.source ?? {};
  if (model.name === suggestedModel) return session.open(name, () => toBlob(original), model.name);
  const earlier = steps.slice(0, index + 1).findLast((step) => step.source.model === model.name);
  if (earlier) return session.repeat(earlier, `Returned to ${model.name}`);
  if (!model.keeps_pixels) return openSample(session, model);
  // A photograph that is waiting for the downloads goes on waiting.
  if (model !== session.invited) session.invite(model);
}

/** The model that the address asks for, as in /?model=scenes. It asks once: a reload stays where the user is. */
export function linkedModel(models) {
  const name = new URLSearchParams(location.search).get("model");
  if (name !== null) window.history.replaceState(null, "", location.pathname);
  return models.find((model) => model.name === name);
}

const previewOf = (url) => Object.assign(thumbnail(), { loading: "lazy", src: url });

const previewsOf = ({ samples, keeps_pixels }) => (samples.length === 0 && keeps_pixels ? [NO_SAMPLE] : samples);

export function mountModels(session, models) {
  const picker = byId("models");

  async function choose(model, button) {
    picker.togglePopover(false);
    button.setAttribute("aria-busy", true);
    await switchTo(session, model);
    button.removeAttribute("aria-busy");
  }

  const buttons = models.map((model) => {
    const { name, description } = model;
    const button = element(
      "button",
      { type: "button", title: description, "aria-label": name, "data-model": name, onclick: () => choose(model, button) },
      element("span", { class: "previews" }, ...previewsOf(model).slice(0, PREVIEWS).map(previewOf)),
      element("strong", {}, name),
      element("span", { class: "note" }, description),
    );
    return button;
  });
  picker.replaceChildren(...buttons);
  byId("model-choice").hidden = models.length < 2;
  byId("model-choice").classList.toggle("few", models.length <= IN_A_ROW);
  byId("about-model").addEventListener("click", () => {
    if (session.chosen) showText(`About “${session.chosen.name}”`, "Model card", session.chosen.card);
  });

  let shown = null;
  session.addEventListener("change", () => {
    if (!session.chosen || session.chosen === shown) return;
    shown = session.chosen;
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", models[index] === shown));
    byId("model-name").textContent = shown.name;
    byId("model-preview").replaceChildren(...previewsOf(shown).slice(0, 1).map(previewOf));
  });
}
