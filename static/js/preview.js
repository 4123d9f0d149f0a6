// Shows, over the picture, what a part would look like. A preview is drawn on a small copy after a short
// rest, one at a time and never during an edit, so it cannot queue up ahead of one.

import { api } from "./api.js";
import { drags, isDragging } from "./drag.js";
import { byId } from "./elements.js";
import { pngUrl, smallCopy } from "./pictures.js";
import { wears, withPart } from "./prompt.js";
import { composeRequest } from "./steps.js";

const REST_MS = 110;
// Long enough to cross the gap between two tiles without a flash of the unchanged picture.
const LINGER_MS = 90;
const REMEMBERED = 100;

const keyOf = (part) => part.slots.map((slot) => slot.key).join();

export class Preview {
  #session;
  #image = byId("preview");
  #wanted = null;
  #timer = null;
  #drawing = false;
  #drawn = new Map();
  #small = null;

  constructor(session) {
    this.#session = session;
    drags.addEventListener("start", () => this.#clear());
    session.addEventListener("step", () => this.#drawn.clear());
    let busy = false;
    session.addEventListener("change", async () => {
      const finished = busy && !session.busy;
      busy = session.busy;
      if (busy) return;
      // A clicked preview stays until the real picture can take its place.
      if (finished) await byId("picture").decode().catch(() => {});
      this.#image.hidden = true;
      if (this.#wanted) this.#schedule();
    });
  }

  show(part) {
    if (part === this.#wanted || isDragging()) return;
    this.#wanted = part;
    this.#schedule();
  }

  hide(part) {
    if (part !== this.#wanted) return;
    this.#wanted = null;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#session.busy || this.#clear(), LINGER_MS);
  }

  /** A press is about to become an edit, which should find the server idle. */
  postpone() {
    clearTimeout(this.#timer);
  }

  #clear() {
    clearTimeout(this.#timer);
    this.#wanted = null;
    this.#image.hidden = true;
  }

  #schedule() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#update(), this.#drawn.has(keyOf(this.#wanted)) ? 0 : REST_MS);
  }

  async #update() {
    const { step, busy } = this.#session;
    const part = this.#wanted;
    if (!part || busy) return;
    const picture = this.#drawn.get(keyOf(part));
    if (wears(step, part) || picture === null) {
      this.#image.hidden = true;
    } else if (picture) {
      this.#image.src = pngUrl(picture);
      this.#image.hidden = false;
    } else if (!this.#drawing) {
      this.#drawing = true;
      // A preview that fails is not worth a message: the edit itself will say what is wrong.
      const drawn = await this.#draw(step, part).catch(() => null);
      this.#drawing = false;
      if (this.#drawn.size >= REMEMBERED) this.#drawn.clear();
      if (this.#session.step.id === step.id) this.#drawn.set(keyOf(part), drawn);
      if (this.#wanted) this.#schedule();
    }
  }

  async #draw(step, part) {
    const { source } = step;
    if (this.#small?.source !== source) this.#small = { source, image: await smallCopy(source.picture) };
    const recipe = withPart(step, part, this.#session.model.max_slots);
    return (await api.compose(composeRequest(recipe, this.#small.image))).image;
  }
}
