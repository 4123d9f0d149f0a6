// The prompt tray: one card for each slot, to select, lock, keep or remove.

import { applyPlan, can, hasManyObjects, indicesOfGroup, isImagined, library, planRemove, selection, session } from "../state/index.js";
import { draggable } from "../ui/drag.js";
import { button, byId, element, icon, iconButton, isHover, isReadOnly, refill, reveal, span } from "../ui/elements.js";
import { panel } from "../ui/panel.js";
import { planComplete } from "./complete.js";
import { dragHandlers } from "./dragging.js";
import { handleSlotKey } from "./moving.js";
import { regionsOf } from "./regions.js";
import { isKeepable, keepSlot } from "./slot-files.js";
import { clearHighlight, highlight, pictureDecoded } from "./stage.js";

// With more cards than this, or a model whose prompts vary in length, the cards are small.
const MOST_LARGE_CARDS = 4;

const list = byId("prompt");
/** The canvases of the step with this id. */
let cutOuts = { id: null, canvases: [] };
let shown = null;

function card(step, slot, index) {
  const { key, id, concept, centre, person } = slot;
  const label = library.nameIn(step.prompt, index);
  const locked = step.locks.includes(key);
  const imagined = isImagined(step, slot);
  const image = cutOuts.canvases[index];
  const remove = () => applyPlan(planRemove(slot));
  const face = button(
    {
      class: "card-face",
      title: `${centre || person ? "Select" : "Browse"} ${label}${imagined ? ", which Complete imagined" : ""}`,
      "data-control": `face/${key}`,
      onclick: () => (key === selection.key ? selection.set(null) : panel.browse(slot)),
      onkeydown: (event) => handleSlotKey(slot, event),
      onpointermove: (event) => isHover(event) && highlight(indicesOfGroup(step, slot)),
      onpointerleave: clearHighlight,
      onfocus: () => face.matches(":focus-visible") && highlight(indicesOfGroup(step, slot)),
      onblur: clearHighlight,
    },
    span("cut-out", image),
    span("card-name", label),
    imagined && icon("sparkles"),
  );
  const planAt = (zone) => {
    if (zone === "complete") return planComplete({ slot });
    return zone === "prompt" ? null : { caption: `Remove ${label}`, run: remove };
  };
  draggable(face, () => ({ kind: "slot", image, ...dragHandlers(planAt) }));
  const tools = span(
    "card-tools",
    iconButton(locked ? "locked" : "unlocked", `Lock ${label}`, {
      "aria-pressed": locked,
      "data-control": `lock/${key}`,
      onclick: () => session.toggleLock(key),
    }),
    isKeepable(slot) && !isReadOnly &&
      iconButton("keep", `Keep ${label} in the library`, { "data-control": `keep/${key}`, onclick: () => keepSlot(step, index) }),
    iconButton("close", `Remove ${label}`, { "data-control": `remove/${key}`, onclick: remove }),
  );
  const attributes = { class: imagined ? "card imagined" : "card", "data-library-id": id, "data-part": library.tabOf(concept) };
  return element("li", attributes, face, tools);
}

/** Marks the selected object, and any other slot whose concept is open. */
function mark() {
  if (shown?.id !== cutOuts.id) return;
  shown.prompt.forEach(({ key, concept, centre, person }, index) => {
    const item = list.children[index];
    const selected = key === selection.key;
    item.classList.toggle("open", centre || person ? selected : concept === library.concept);
    if (centre || person) item.firstChild.ariaPressed = selected;
    if (selected) reveal(item);
  });
}

async function render() {
  const { step, model } = session;
  shown = step;
  if (cutOuts.id !== step.id) {
    await pictureDecoded();
    const regions = await regionsOf(step);
    if (shown !== step) return;
    cutOuts = { id: step.id, canvases: step.prompt.map((_, index) => regions.cutOut([index])) };
  }
  list.classList.toggle("dense", step.prompt.length > MOST_LARGE_CARDS || hasManyObjects(model));
  list.classList.toggle("named", can(model, "outline"));
  refill("prompt", step.prompt.map((slot, index) => card(step, slot, index)));
  mark();
}

session.on("change", () => session.step !== shown && render());
library.on("concepts", render);
library.on("change", mark);
selection.on("change", mark);
