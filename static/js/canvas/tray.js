// The prompt tray: one card for each slot, to select, lock, keep or remove.

import { api } from "../api/client.js";
import { draggable } from "../ui/drag.js";
import { byId, element, icon, iconButton, refill, reveal } from "../ui/elements.js";
import { planOfKey } from "./moving.js";
import { attempt, notify } from "../ui/notices.js";
import { indicesOf, isImagined } from "../state/prompt.js";
import { regionsOf } from "./regions.js";

// With more cards than this, or a model whose prompts vary in length, the cards are small.
const ROOMY = 4;

/** A picture that shows a slot of a step, the selector that picks it there, and which person has it. */
async function whereShown(step, index) {
  const { concept, centre, donor } = step.prompt[index];
  const source = donor ?? step.source;
  // A slot that keeps its pixels is best taken from its own file, where nothing covers it.
  if (source.ids) return [source.original, { concept }, source.at];
  const alone = concept && !centre && indicesOf(step.prompt, concept).length === 1;
  return [step.picture, alone ? { concept } : { at: (await regionsOf(step)).inside(index) }];
}

/** `choose(slot)` hears of a click on a card, and `browse` opens a concept. */
export function mountTray({ session, shelf, selection, stage, plans, completer }, choose, browse) {
  const list = byId("prompt");
  let cutOuts = { id: null, canvases: [] };
  let shown = null;

  const apply = ({ label, change }) => session.edit(label, change);

  const keep = (step, index) =>
    attempt("Could not keep the slot", async () => {
      const tile = await api.keep(step.source.model, ...(await whereShown(step, index)));
      await shelf.reload();
      browse(tile.concept, { afresh: true });
      notify(`Kept in your library, under ${shelf.label(tile.concept)}.`);
    });

  function card(step, slot, index) {
    const label = shelf.nameIn(step.prompt, index);
    const [locked, imagined] = [step.locks.includes(slot.key), isImagined(step, slot)];
    const control = (name) => ({ "data-control": `${name}/${slot.key}` });
    const onkeydown = (event) => {
      const plan = planOfKey(plans, slot, event);
      if (!plan) return;
      event.preventDefault();
      apply(plan);
    };
    const face = element(
      "button",
      {
        type: "button",
        class: "card-face",
        title: `${slot.centre ? "Select" : "Browse"} ${label}${imagined ? ", which Complete imagined" : ""}`,
        ...control("face"),
        onclick: () => (slot.key === selection.key ? selection.set(null) : choose(slot)),
        onkeydown,
        onpointermove: (event) => event.pointerType !== "touch" && !event.buttons && stage.light([index]),
        onpointerleave: () => stage.light([]),
        onfocus: () => face.matches(":focus-visible") && stage.light([index]),
        onblur: () => stage.light([]),
      },
      element("span", { class: "cut-out" }, cutOuts.canvases[index]),
      element("span", { class: "card-name" }, label),
      imagined && icon("sparkles"),
    );
    const planAt = (zone) => {
      if (zone === "complete") return completer.aroundSlot(slot);
      return zone === "prompt" ? null : { caption: `Remove ${label}`, run: () => apply(plans.remove(slot)) };
    };
    draggable(face, () => ({
      kind: "slot",
      image: cutOuts.canvases[index],
      caption: (zone) => planAt(zone)?.caption,
      drop: (zone) => planAt(zone)?.run(),
    }));
    const tools = element(
      "span",
      { class: "card-tools" },
      iconButton(locked ? "locked" : "unlocked", `Lock ${label}`, {
        "aria-pressed": locked,
        ...control("lock"),
        onclick: () => session.toggleLock(slot.key),
      }),
      !slot.id &&
        iconButton("keep", `Keep ${label} in the library`, { ...control("keep"), onclick: () => keep(step, index) }),
      iconButton("close", `Remove ${label}`, { ...control("remove"), onclick: () => apply(plans.remove(slot)) }),
    );
    const attributes = { class: imagined ? "card imagined" : "card", "data-library-id": slot.id };
    return element("li", { ...attributes, "data-part": shelf.tabOf(slot.concept) }, face, tools);
  }

  /** Marks the selected object, and any other slot whose concept is open. */
  function mark() {
    if (shown?.id !== cutOuts.id) return;
    shown.prompt.forEach(({ key, concept, centre }, index) => {
      const item = list.children[index];
      item.classList.toggle("open", centre ? key === selection.key : concept === shelf.concept);
      if (centre) item.firstChild.setAttribute("aria-pressed", key === selection.key);
      if (key === selection.key) reveal(list, item);
    });
  }

  async function render() {
    const { step, model } = session;
    if (!step) return;
    shown = step;
    if (cutOuts.id !== step.id) {
      // The new picture is painted first.
      await byId("picture").decode().catch(() => {});
      const regions = await regionsOf(step);
      if (shown !== step) return;
      cutOuts = { id: step.id, canvases: step.prompt.map((slot, index) => regions.cutOut([index], Boolean(slot.centre))) };
    }
    list.classList.toggle("dense", step.prompt.length > ROOMY || ["scattered", "tower"].includes(model.arrangement));
    refill(list, step.prompt.map((slot, index) => card(step, slot, index)));
    mark();
  }

  session.addEventListener("change", () => session.step !== shown && render());
  shelf.addEventListener("concepts", render);
  shelf.addEventListener("change", mark);
  selection.addEventListener("change", mark);
}
