// The prompt tray: one card for each slot, to lock, keep or remove, and Shuffle.

import { api } from "./api.js";
import { draggable } from "./drag.js";
import { byId, element, iconButton, refill } from "./elements.js";
import { attempt, notify } from "./notices.js";
import { indicesOf, shuffled, withoutSlot } from "./prompt.js";
import { regionsOf } from "./regions.js";

const SEEDS = 1_000_000;

export function mountTray(session, shelf, stage, browse) {
  const list = byId("prompt");
  let cutOuts = { id: null, canvases: [] };

  const remove = (slot) =>
    session.edit(`Removed ${shelf.label(slot.concept)}`, (recipe) => withoutSlot(recipe, slot.key));

  const keep = (step, index) =>
    attempt("Could not keep the slot", async () => {
      const { concept } = step.prompt[index];
      const alone = concept && indicesOf(step.prompt, concept).length === 1;
      const selector = alone ? { concept } : { at: (await regionsOf(step)).inside(index) };
      const tile = await api.keep(step.source.model, step.picture, selector);
      await shelf.reload();
      browse(tile.concept, { afresh: true });
      notify(`Kept in your library, under ${shelf.label(tile.concept)}.`);
    });

  function card(step, slot, index) {
    const label = shelf.label(slot.concept);
    const locked = step.locks.includes(slot.key);
    const control = (name) => ({ "data-control": `${name}/${slot.concept}/${index}` });
    const face = element(
      "button",
      {
        type: "button",
        class: "card-face",
        title: `Browse ${label}`,
        ...control("face"),
        onclick: () => browse(slot.concept, { slot }),
        onkeydown: (event) => ["Delete", "Backspace"].includes(event.key) && remove(slot),
        onpointermove: (event) => event.pointerType !== "touch" && !event.buttons && stage.light([index]),
        onpointerleave: () => stage.light([]),
        onfocus: () => face.matches(":focus-visible") && stage.light([index]),
        onblur: () => stage.light([]),
      },
      element("span", { class: "cut-out" }, cutOuts.canvases[index]),
      element("span", { class: "card-name" }, label),
    );
    draggable(face, () => ({
      kind: "slot",
      image: cutOuts.canvases[index],
      caption: (zone) => (zone === "prompt" ? null : `Remove ${label}`),
      drop: (zone) => zone !== "prompt" && remove(slot),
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
      iconButton("close", `Remove ${label}`, { ...control("remove"), onclick: () => remove(slot) }),
    );
    return element("li", { class: "card", "data-part": slot.concept, "data-library-id": slot.id }, face, tools);
  }

  function markOpenConcept() {
    for (const item of list.children) item.classList.toggle("open", item.dataset.part === shelf.concept);
  }

  let shown = null;
  async function render() {
    const { step } = session;
    if (!step) return;
    shown = step;
    if (cutOuts.id !== step.id) {
      // The new picture is painted first.
      await byId("picture").decode().catch(() => {});
      const regions = await regionsOf(step);
      if (shown !== step) return;
      cutOuts = { id: step.id, canvases: step.prompt.map((_, index) => regions.cutOut([index])) };
    }
    refill(list, step.prompt.map((slot, index) => card(step, slot, index)));
    markOpenConcept();
  }

  session.addEventListener("change", () => session.step !== shown && render());
  shelf.addEventListener("concepts", render);
  shelf.addEventListener("change", markOpenConcept);
  byId("shuffle").addEventListener("click", () => {
    const seed = Math.floor(Math.random() * SEEDS);
    session.edit("Shuffled", (recipe) => shuffled(recipe, seed));
  });
}
