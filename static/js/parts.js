// What every offer of a part can do, be it a tile, a variation or a donor's: drag, click, and preview.

import { draggable } from "./drag.js";
import { indicesOf } from "./prompt.js";

export class Parts {
  #session;
  #shelf;
  #preview;

  constructor(session, shelf, preview) {
    this.#session = session;
    this.#shelf = shelf;
    this.#preview = preview;
  }

  wear(part) {
    this.#session.wear(part, `Changed ${this.#shelf.label(part.concept)}`);
  }

  /** The load that `draggable` carries. */
  load(part, image) {
    const replaces = indicesOf(this.#session.step.prompt, part.concept).length > 0;
    return {
      kind: "part",
      concept: part.concept,
      image,
      caption: (zone) => zone && `${replaces ? "Replace" : "Add"} ${this.#shelf.label(part.concept)}`,
      lift: () => this.#session.foresee(part),
      drop: (zone) => zone && this.wear(part),
    };
  }

  offer(button, part, { previewed = true } = {}) {
    button.addEventListener("click", () => this.wear(part));
    draggable(button, () => this.load(part, button.querySelector("img, canvas")));
    if (!previewed) return button;
    const show = () => this.#preview.show(part);
    const hide = () => this.#preview.hide(part);
    // On a move, not on entry: tiles that scroll under a resting pointer have not been asked for.
    button.addEventListener("pointermove", (event) => event.pointerType !== "touch" && !event.buttons && show());
    button.addEventListener("pointerleave", hide);
    button.addEventListener("pointerdown", () => this.#preview.postpone());
    button.addEventListener("focus", () => button.matches(":focus-visible") && show());
    button.addEventListener("blur", hide);
    return button;
  }
}
