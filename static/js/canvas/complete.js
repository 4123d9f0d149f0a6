// Complete: the model imagines the slots that a prompt lacks. Those are marked `imagined`, and the next press
// draws them anew around the same given slots. Changing or locking an imagined slot makes it a given one.

import { api } from "../api/client.js";
import { byId, element } from "../ui/elements.js";
import { anchorMenu } from "../ui/menus.js";
import { isImagined, newSeed } from "../state/prompt.js";
import { regionsOf } from "./regions.js";
import { drawRequest } from "../state/steps.js";

// A scene may be whole as it is, and then some seeds add nothing.
const TRIES = { scattered: 3, tower: 3 };

export class Completer {
  #session;
  #shelf;
  #menu = byId("complete-menu");

  constructor(session, shelf) {
    this.#session = session;
    this.#shelf = shelf;
    session.addEventListener("change", () => this.#render());
    byId("complete").addEventListener("click", () =>
      this.#complete((step) => step.prompt.filter((slot) => !isImagined(step, slot))),
    );
    byId("from-nothing").addEventListener("click", () => this.#complete(() => []));
    anchorMenu(this.#menu, byId("complete-more"));
    this.#menu.addEventListener("beforetoggle", ({ newState }) => {
      if (newState === "open") this.#offerSlots();
      else byId("nothing-missing").hidden = true;
    });
  }

  /** A drop that starts afresh from what `change` makes of an empty prompt. */
  around(change) {
    const run = () => this.#complete((step) => change({ ...step, prompt: [] }).prompt);
    return { caption: "Start from this", run };
  }

  aroundSlot(slot) {
    return this.around((recipe) => ({ ...recipe, prompt: [{ ...slot, imagined: false }] }));
  }

  #complete(givenOf) {
    return this.#session.invent("Completed", async (step, signal) => {
      const given = givenOf(step);
      const unchanged = given.length === step.prompt.length && given.every((slot) => step.prompt.includes(slot));
      for (let tries = TRIES[this.#session.model.arrangement] ?? 1; tries > 0; tries--) {
        const recipe = { ...step, prompt: given, seed: newSeed() };
        const reply = await api.complete(drawRequest(recipe), signal);
        const added = reply.slots.slice(given.length);
        if (added.length === 0 && (unchanged || tries > 1)) continue;
        const imagined = added.map(({ concept }, index) => ({ key: `${recipe.seed}/${index}`, concept, imagined: true }));
        return { recipe: { ...recipe, prompt: [...given, ...imagined] }, reply };
      }
      byId("nothing-missing").hidden = false;
      this.#menu.togglePopover(true);
      return null;
    });
  }

  async #offerSlots() {
    const { step } = this.#session;
    const regions = await regionsOf(step);
    const items = step.prompt.map((slot, index) => {
      const name = this.#shelf.nameIn(step.prompt, index);
      const button = element(
        "button",
        { type: "button", title: name, "aria-label": `Start from ${name}`, onclick: this.aroundSlot(slot).run },
        element("span", { class: "cut-out" }, regions.cutOut([index], Boolean(slot.centre))),
      );
      return element("li", {}, button);
    });
    byId("starts").replaceChildren(...items);
    if (!byId("nothing-missing").hidden) byId("starts").querySelector("button").focus();
  }

  #render() {
    const { step, model } = this.#session;
    if (!step) return;
    byId("completing").hidden = !model.completes;
    byId("complete-label").textContent = step.prompt.some((slot) => isImagined(step, slot)) ? "Complete again" : "Complete";
  }
}
