// The object, or the person's part, that the keys act on, and that a clicked tile replaces. Emits "change", and "tool" when that is another.

import { Emitter } from "./emitter.js";
import { library } from "./library.js";
import { objectWithKey } from "./objects.js";
import { session } from "./session.js";

class Selection extends Emitter {
  key = null;
  /** What pointing at the picture does, where a model can outline: "include", "exclude", "box", or null to select. */
  tool = null;
  #expected = null;

  get slot() {
    return session.step?.prompt.find(({ key, centre, person }) => key === this.key && (centre || person));
  }

  set(key) {
    if (key === this.key) return;
    this.key = key;
    this.use(null);
    library.choose(key);
    this.emit("change");
  }

  /** Selects an object that one of the edits under way brings. */
  setOnArrival(key) {
    this.#expected = key;
  }

  use(tool) {
    if (tool === this.tool) return;
    this.tool = tool;
    this.emit("tool");
  }

  follow(step) {
    const hasArrived = objectWithKey(step, this.#expected);
    if (hasArrived) this.set(this.#expected);
    else if (!this.slot) this.set(null);
    if (hasArrived || !session.busy) this.#expected = null;
  }
}

export const selection = new Selection();

session.on("step", (step) => selection.follow(step));
session.on("model", () => selection.use(null));
