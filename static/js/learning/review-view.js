// The view that shows each part on a dozen pictures, and merges, splits, names and undoes. Its subject is the model.

import { learningApi } from "../api/learning.js";
import { refreshModels } from "../state/index.js";
import { button, byId, element, fill, listItem, onClick, setText, setWarnings, span } from "../ui/elements.js";
import { openInEditor, setTitle, shownSubject, trying, views } from "./dialog.js";
import { counted } from "./wording.js";

const LOST_HEADS =
  "These parts are no longer a head’s face and hair, so new hair is pasted and not fitted to the head. Undo, or make the same parts again, to get that back.";

/** The last reply of /parts. */
let review = null;
/** The changes, which run one after another. Typing a name and then pressing Split makes two at once. */
let changes = Promise.resolve();

const cards = () => [...byId("review-parts").children];
const ticked = () => cards().filter((card) => card.querySelector(":checked"));
const nameOf = (card) => card.dataset.name;

function showTools() {
  const count = review?.parts.length;
  const merging = ticked().length;
  // A drawn model's parts were fixed in training, and can only be named.
  byId("review").classList.toggle("fixed-parts", Boolean(review) && review.fewest === review.most);
  setText("part-count", review ? counted(count, "part") : "");
  byId("fewer-parts").ariaDisabled = !(count > review?.fewest);
  byId("more-parts").ariaDisabled = !(count < review?.most);
  byId("undo-review").ariaDisabled = !review?.can_undo;
  setWarnings("review-warning", review?.lost_heads ? [LOST_HEADS] : []);
  byId("merge-parts").ariaDisabled = merging < 2;
  setText("merge-parts", merging < 2 ? "Merge" : `Merge ${merging} parts`);
}

/** `ask(model)` resolves to the parts after the change, and `draw` shows them. A change to a name moves no mask. */
function change(ask, draw = showParts) {
  const model = shownSubject("review");
  const run = async () => {
    byId("review-parts").ariaBusy = draw === showParts;
    try {
      const reply = await ask(model);
      await refreshModels();
      if (shownSubject("review") === model) draw(reply);
    } finally {
      byId("review-parts").ariaBusy = null;
    }
  };
  changes = changes.then(() => trying(run));
  return changes;
}

function cardOf({ name, area, can_split: canSplit, sheet }, index) {
  const tick = element("input", { type: "checkbox", onchange: showTools });
  const field = element("input", { type: "text", value: name, maxlength: 40, autocomplete: "off", spellcheck: false, "aria-label": `Name of part ${index + 1}` });
  const split = button({ class: "button quiet", "aria-disabled": !canSplit }, "Split");
  // A sheet's address stays the same when its part changes.
  const image = element("img", { src: `${sheet}?at=${Date.now()}` });
  const card = listItem(element("div", {}, tick, field, span("note", `${Math.round(100 * area)}%`, span("", " of a picture")), split), image);
  const setName = (now) => {
    card.dataset.name = now;
    tick.ariaLabel = `Merge ${now}`;
    split.ariaLabel = `Split ${now}`;
    image.alt = `${now}, on a dozen pictures`;
  };
  field.onchange = async () => {
    const wanted = field.value.trim();
    const showName = (reply) => {
      review = reply;
      setName(reply.parts[index].name);
      showTools();
    };
    await change((model) => learningApi.renamePart(model, nameOf(card), wanted), showName);
    if (field.value.trim() === wanted) field.value = nameOf(card);
  };
  split.onclick = () => canSplit && change((model) => learningApi.split(model, nameOf(card)));
  setName(name);
  return card;
}

function showParts(reply) {
  const hadFocus = byId("review-parts").contains(document.activeElement);
  review = reply;
  fill("review-parts", reply?.parts.map(cardOf) ?? []);
  showTools();
  if (hadFocus) byId("model-dialog-title").focus();
}

views.review = async (model, signal) => {
  setTitle(`The parts of “${model}”`);
  showParts(null);
  const reply = await learningApi.parts(model);
  if (!signal.aborted) showParts(reply);
};

export function mountReviewView() {
  const onPress = (id, listener) => onClick(id, () => byId(id).ariaDisabled !== "true" && listener());
  const resizeBy = (step) => change((model) => learningApi.resize(model, Math.min(Math.max(review.parts.length + step, review.fewest), review.most)));
  onPress("fewer-parts", () => resizeBy(-1));
  onPress("more-parts", () => resizeBy(1));
  // A name that was typed just before may still be on its way, and is then what there is to undo.
  onClick("undo-review", () => change((model) => (review?.can_undo ? learningApi.undoReview(model) : learningApi.parts(model))));
  onPress("merge-parts", () => {
    const chosen = ticked();
    change((model) => learningApi.merge(model, chosen.map(nameOf)));
  });
  onClick("open-reviewed", () => {
    const model = shownSubject("review");
    changes.then(() => openInEditor(model));
  });
}
