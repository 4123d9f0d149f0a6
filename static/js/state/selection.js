// The object that the keys act on, and that a clicked tile replaces. Emits "change".

import { Emitter } from "./emitter.js";
import { objectWithKey } from "./objects.js";
import { session } from "./session.js";

class Selection extends Emitter {
  key = null;

  get slot() {
    return objectWithKey(session.step, this.key);
  }

  set(key) {
    if (key === this.key) return;
    this.key = key;
    this.emit("change");
  }
}

export const selection = new Selection();

session.on("step", () => selection.slot || selection.set(null));
