// The model picker. It shows each model's samples, which the server sends without loading the model.

import { address } from "../api/address.js";
import { attempt, editsParts, modelList, models, session, switchTo } from "../state/index.js";
import { showDocument, showText } from "./dialogs.js";
import { button, byId, element, fill, lazyThumbnail, onClick, refill, setShown, setText, span } from "./elements.js";

const PREVIEWS = 3;
// More than this do not fit in the top bar.
const IN_A_ROW = 8;
const NO_SAMPLE = address("/static/portrait.svg");

function previewsOf(model, count) {
  const urls = model.samples.length === 0 && editsParts(model) ? [NO_SAMPLE] : model.samples;
  return urls.slice(0, count).map(lazyThumbnail);
}

function buttonOf(model) {
  const { name, description } = model;
  const onclick = async ({ currentTarget }) => {
    byId("models").togglePopover(false);
    currentTarget.ariaBusy = true;
    await attempt("Could not change the model", () => switchTo(model));
    currentTarget.ariaBusy = null;
  };
  return button(
    { title: description, "aria-label": name, "data-model": name, "data-control": name, onclick },
    span("previews", ...previewsOf(model, PREVIEWS)),
    element("strong", {}, name),
    span("note", description),
  );
}

function markChosen() {
  for (const option of byId("models").children) option.ariaPressed = option.dataset.model === session.chosen?.name;
}

modelList.on("change", () => {
  refill("models", models.map(buttonOf));
  markChosen();
  setShown("model-choice", models.length > 1);
  byId("model-choice").classList.toggle("few", models.length <= IN_A_ROW);
});

modelList.on("damage", (things) => {
  const lines = things.map(({ model, problem, whole_model }) => `${whole_model ? "" : "Part of "}“${model}”: ${problem}`);
  const note = "These are damaged, so the server is not using them. Nothing has been deleted.";
  setShown("set-aside", things.length > 0);
  setText("set-aside", `${things.length} set aside`);
  byId("set-aside").onclick = () => showText("Set aside", note, lines.join("\n\n"));
});

onClick("about-model", () => session.chosen && showDocument(`About “${session.chosen.name}”`, session.chosen.card_html));

session.on("model", (model) => {
  markChosen();
  setText("model-name", model.name);
  fill("model-preview", previewsOf(model, 1));
});
