// What every offer of a part can do, be it a tile, a variation or a donor's: drag, click, and preview.

import { draggable } from "../ui/drag.js";

export class Parts {
  #editor;

  /** `editor` is {session, shelf, stage, plans, preview, carrying, completer}. */
  constructor(editor) {
    this.#editor = editor;
  }

  wear(part) {
    const { label, change } = this.#editor.plans.wear(part);
    this.#editor.session.edit(label, change);
  }

  /** The load that `draggable` carries. */
  load(part, image) {
    const { shelf, stage, plans, carrying, completer } = this.#editor;
    const planAt = (zone, event) => {
      if (zone === "complete") return completer.around(plans.wear(part, {}).change);
      return zone && plans.wear(part, zone === "picture" ? stage.aim(event) : {});
    };
    return { kind: "part", image, ...carrying.handling(planAt, shelf.isObject(part.concept) ? null : plans.wear(part)) };
  }

  offer(button, part) {
    const { preview, plans } = this.#editor;
    button.addEventListener("click", () => this.wear(part));
    draggable(button, () => this.load(part, button.querySelector("img, canvas")));
    const change = (recipe) => plans.wear(part).change(recipe);
    const show = () => preview.show(change);
    const hide = () => preview.hide(change);
    // On a move, not on entry: tiles that scroll under a resting pointer have not been asked for.
    button.addEventListener("pointermove", (event) => event.pointerType !== "touch" && !event.buttons && show());
    button.addEventListener("pointerleave", hide);
    button.addEventListener("pointerdown", () => preview.postpone());
    // After a click, a preview of one more object would look like the result.
    button.addEventListener("click", () => preview.spend(change));
    button.addEventListener("focus", () => button.matches(":focus-visible") && show());
    button.addEventListener("blur", hide);
    return button;
  }
}
