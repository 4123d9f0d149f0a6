// The model picker: photographs, cartoons, avatars, and a menu each of the research models and of the user's own. It shows each
// model's samples, which the server sends without loading the model.

import { address } from "../api/address.js";
import { attempt, editsParts, isShipped, modelList, models, reopenWith, session, switchTo } from "../state/index.js";
import { showDocument, showText } from "./dialogs.js";
import { button, byId, element, fill, lazyThumbnail, onClick, refill, setShown, setText, span } from "./elements.js";

const PREVIEWS = 3;
const NO_SAMPLE = address("/static/portrait.svg");
/** By a shipped model's id, the title of its own entry. */
const TITLES = { "shipped-photos": "Photographs", "shipped-cartoons": "Cartoons", "shipped-avatars": "Avatars" };
/** By its element's id, whether a menu has a model. */
const MENUS = { "research-models": (model) => isShipped(model) && !TITLES[model.id], "users-models": (model) => !isShipped(model) };

const titleOf = ({ id, name }) => TITLES[id] ?? name;

const labelOf = ({ id, name }) => (TITLES[id] ? `${TITLES[id]} (${name})` : name);

function previewsOf(model, count) {
  const urls = model.samples.length === 0 && editsParts(model) ? [NO_SAMPLE] : model.samples;
  return urls.slice(0, count).map(lazyThumbnail);
}

function buttonOf(model) {
  const { name, description } = model;
  const onclick = async ({ currentTarget }) => {
    for (const id of [...Object.keys(MENUS), "models"]) byId(id).togglePopover(false);
    currentTarget.ariaBusy = true;
    await attempt("Could not change the model", () => switchTo(model));
    currentTarget.ariaBusy = null;
  };
  return button(
    { class: "model", title: description, "aria-label": labelOf(model), "data-model": name, "data-control": name, onclick },
    span("previews", ...previewsOf(model, PREVIEWS)),
    element("strong", {}, titleOf(model)),
    span("note", description),
  );
}

function markChosen() {
  const { chosen } = session;
  for (const option of byId("models").querySelectorAll("[data-model]")) option.ariaPressed = option.dataset.model === chosen?.name;
  for (const [id, has] of Object.entries(MENUS)) setText(`${id}-chosen`, chosen && has(chosen) ? chosen.name : "");
  byId("open-with").value = chosen?.name;
}

modelList.on("change", () => {
  refill("main-models", Object.keys(TITLES).flatMap((id) => models.filter((model) => model.id === id)).map(buttonOf));
  for (const [id, has] of Object.entries(MENUS)) {
    refill(id, models.filter(has).map(buttonOf));
    byId(id).parentElement.hidden = !models.some(has);
  }
  fill("open-with", models.map((model) => new Option(labelOf(model), model.name)));
  markChosen();
  setShown("model-choice", models.length > 1);
});

modelList.on("damage", (things) => {
  const lines = things.map(({ model, problem, whole_model }) => `${whole_model ? "" : "Part of "}“${model}”: ${problem}`);
  const note = "These are damaged, so the server is not using them. Nothing has been deleted.";
  setShown("set-aside", things.length > 0);
  setText("set-aside", `${things.length} set aside`);
  byId("set-aside").onclick = () => showText("Set aside", note, lines.join("\n\n"));
});

onClick("about-model", () => session.chosen && showDocument(`About “${session.chosen.name}”`, session.chosen.card_html));
byId("open-with").onchange = async ({ target }) => {
  byId("more").hidePopover();
  await reopenWith(models.find(({ name }) => name === target.value));
  markChosen();
};

session.on("model", (model) => {
  markChosen();
  setText("model-name", titleOf(model));
  fill("model-preview", previewsOf(model, 1));
});
