// The object that the keys act on, and that a clicked tile replaces. Fires "change".

import { objectNamed } from "./objects.js";

export class Selection extends EventTarget {
  key = null;
  #session;

  constructor(session) {
    super();
    this.#session = session;
    session.addEventListener("step", () => this.slot || this.set(null));
  }

  get slot() {
    return objectNamed(this.#session.step, this.key);
  }

  set(key) {
    if (key === this.key) return;
    this.key = key;
    this.dispatchEvent(new Event("change"));
  }
}
