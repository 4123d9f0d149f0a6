// The picture itself: showing it, finding and lighting up its slots, and comparing it with the original.

import { drags, isDragging } from "../ui/drag.js";
import { byId, element, withCode } from "../ui/elements.js";
import { pngUrl } from "../ui/images.js";
import { regionsOf } from "./regions.js";
import { warningsOf } from "../state/steps.js";

// Places are rounded to this, so that a trembling hand does not ask for one drawing after another.
const PLACES = 100;

export class Stage {
  #session;
  #shelf;
  #selection;
  #picture = byId("picture");
  /** The current step's, once they are decoded. */
  #regions = null;
  /** The last event of a mouse that is over the picture. */
  #pointer = null;
  #lit = "";
  #warnings = "";

  /** `onPick(slot)` hears of a click on a part of the picture. */
  constructor(session, shelf, selection, onPick) {
    this.#session = session;
    this.#shelf = shelf;
    this.#selection = selection;
    const picture = this.#picture;
    session.addEventListener("step", () => this.#show());
    session.addEventListener("change", () => {
      const { busy, opening } = session;
      byId("frame").setAttribute("aria-busy", busy);
      byId("opening").hidden = !opening;
      byId("opening").textContent = opening ? `Opening “${opening.name}”…` : "";
    });
    selection.addEventListener("change", () => this.#outline());
    picture.addEventListener("load", () => {
      byId("frame").style.setProperty("--ratio", picture.naturalWidth / picture.naturalHeight);
    });

    const pointAt = (listener) => async (event) => {
      const { step } = session;
      if (!step || isDragging()) return;
      const regions = await regionsOf(step);
      if (session.step.id !== step.id) return;
      this.#regions = regions;
      const index = regions.under(event, picture);
      listener(session.step.prompt[index], index);
    };
    const hover = (slot, index) => {
      if (!this.#pointer) return;
      picture.classList.toggle("movable", Boolean(slot.centre));
      // A scene's ground is nearly all of it, and would be lit nearly all the time.
      this.light(slot.centre || !session.model.thing ? [index] : []);
    };
    picture.addEventListener("pointermove", (event) => (this.#pointer = event.pointerType === "touch" ? null : event));
    picture.addEventListener("pointermove", pointAt(hover));
    picture.addEventListener("pointerleave", () => {
      this.#pointer = null;
      if (!isDragging()) this.light([]);
    });
    picture.addEventListener("click", pointAt(onPick));
    drags.addEventListener("start", () => this.light([]));
    drags.addEventListener("end", () => this.light([]));
  }

  /** Where a pointer event is: {point, slot}. Beside the picture there is no slot. */
  aim(event) {
    const { left, top, width, height } = this.#picture.getBoundingClientRect();
    const point = [(event.clientX - left) / width, (event.clientY - top) / height];
    const inside = point.every((fraction) => fraction >= 0 && fraction <= 1);
    const slot = inside ? this.#session.step?.prompt[this.#regions?.under(event, this.#picture)] : undefined;
    return { point: point.map((fraction) => Math.round(fraction * PLACES) / PLACES), slot };
  }

  get pointedAt() {
    return this.#pointer && this.aim(this.#pointer).slot;
  }

  /** An object that `aim` found, cut out where it stands: the `image` and `box` of a load (see drag.js). */
  lifted(slot) {
    const indices = [this.#session.step.prompt.indexOf(slot)];
    const { left, top, width } = this.#picture.getBoundingClientRect();
    const { x, y, side } = this.#regions.squareAround(indices, width);
    return { image: this.#regions.cutOut(indices, true), box: { left: left + x, top: top + y, side } };
  }

  /** Lights up those slots of the prompt, and no others. */
  async light(indices) {
    const { step } = this.#session;
    const lit = indices.join();
    if (lit === this.#lit) return;
    this.#lit = lit;
    if (lit) {
      const regions = await regionsOf(step);
      if (this.#lit !== lit || this.#session.step.id !== step.id) return;
      regions.light(indices, byId("highlight"));
      byId("part-name").textContent = this.#shelf.nameIn(step.prompt, indices[0]);
    }
    byId("highlight").hidden = byId("part-name").hidden = !lit;
  }

  compare(held) {
    byId("original").hidden = !held || !this.#session.step;
    byId("compare").setAttribute("aria-pressed", held);
  }

  #outline() {
    const { slot } = this.#selection;
    byId("outline").hidden = !slot || !this.#regions;
    if (slot) this.#regions?.light([this.#session.step.prompt.indexOf(slot)], byId("outline"), 0);
  }

  async #findRegions({ id, picture, masks }) {
    this.#regions = null;
    this.#outline();
    // The new picture is painted first.
    await this.#picture.decode().catch(() => {});
    const regions = await regionsOf({ picture, masks });
    if (this.#session.step.id !== id) return;
    this.#regions = regions;
    this.#outline();
  }

  #show() {
    const { step } = this.#session;
    this.light([]);
    this.#picture.src = pngUrl(step.picture);
    this.#picture.alt = `The picture being edited: ${step.source.name}`;
    this.#findRegions(step);
    const original = pngUrl(step.source.picture);
    if (byId("original").src !== original) byId("original").src = original;
    byId("file-name").textContent = step.source.name;
    byId("file-size").textContent = `${step.source.width} × ${step.source.height}`;

    // Left alone when unchanged, or a screen reader would repeat it after every edit.
    const warnings = warningsOf(step);
    if (warnings.join() === this.#warnings) return;
    this.#warnings = warnings.join();
    byId("warnings").replaceChildren(...warnings.map((text) => element("p", {}, ...withCode(text))));
  }
}
