// The picture itself: showing it, lighting up its slots, and comparing it with the original.

import { drags, isDragging } from "./drag.js";
import { byId, element } from "./elements.js";
import { pngUrl } from "./pictures.js";
import { indicesOf } from "./prompt.js";
import { regionsOf } from "./regions.js";
import { warningsOf } from "./steps.js";

/** The server writes commands between backticks. */
const withCode = (text) => text.split("`").map((piece, i) => (i % 2 ? element("code", {}, piece) : piece));

export class Stage {
  #session;
  #shelf;
  #lit = "";
  #warnings = "";

  /** `onPick(slot)` hears of a click on a part of the picture. */
  constructor(session, shelf, onPick) {
    this.#session = session;
    this.#shelf = shelf;
    const picture = byId("picture");
    session.addEventListener("step", () => this.#show());
    session.addEventListener("change", () => byId("frame").setAttribute("aria-busy", session.busy));
    picture.addEventListener("load", () => {
      byId("frame").style.setProperty("--ratio", picture.naturalWidth / picture.naturalHeight);
    });

    const pointAt = (listener) => async (event) => {
      const { step } = session;
      if (!step || isDragging()) return;
      const index = (await regionsOf(step)).under(event, picture);
      if (session.step.id === step.id) listener(index, event);
    };
    const hover = (index, event) => event.pointerType !== "touch" && picture.matches(":hover") && this.light([index]);
    picture.addEventListener("pointermove", pointAt(hover));
    picture.addEventListener("pointerleave", () => isDragging() || this.light([]));
    picture.addEventListener("click", pointAt((index) => onPick(session.step.prompt[index])));

    drags.addEventListener("start", () => this.light([]));
    drags.addEventListener("end", () => this.light([]));
    drags.addEventListener("over", ({ detail: { load, zone } }) => {
      this.light(zone && load.kind === "part" ? indicesOf(session.step.prompt, load.concept) : []);
    });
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
      byId("part-name").textContent = this.#shelf.label(step.prompt[indices[0]].concept);
    }
    byId("highlight").hidden = byId("part-name").hidden = !lit;
  }

  compare(held) {
    byId("original").hidden = !held || !this.#session.step;
    byId("compare").setAttribute("aria-pressed", held);
  }

  #show() {
    const { step } = this.#session;
    this.light([]);
    byId("picture").src = pngUrl(step.picture);
    byId("picture").alt = `The picture being edited: ${step.source.name}`;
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
