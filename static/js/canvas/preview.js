// Shows, over the picture, what a change would look like. A preview is drawn on a small copy after a short
// rest, one at a time and never during an edit, so it cannot queue up ahead of one. A photograph's is the edit
// itself, on the working copy that the server has read already.

import { api } from "../api/client.js";
import { drags, isDragging } from "../ui/drag.js";
import { byId } from "../ui/elements.js";
import { pngUrl, smallCopy } from "../ui/images.js";
import { composeRequest } from "../state/steps.js";

const REST_MS = 110;
// Long enough to cross the gap between two tiles without a flash of the unchanged picture.
const LINGER_MS = 90;
const REMEMBERED = { small: 100, sharp: 24 };

export class Preview {
  #session;
  #image = byId("preview");
  /** A pure function from recipe to recipe, as is `#spent`. */
  #wanted = null;
  #spent = null;
  #timer = null;
  #drawing = false;
  #drawn = new Map();
  #small = null;

  constructor(session) {
    this.#session = session;
    drags.addEventListener("start", () => this.clear());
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

  show(change) {
    if (change === this.#wanted || change === this.#spent || isDragging()) return;
    this.#wanted = change;
    this.#schedule();
  }

  hide(change) {
    if (change === this.#spent) this.#spent = null;
    else if (change !== this.#wanted) return;
    if (this.#wanted && change !== this.#wanted) return;
    this.#wanted = null;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#session.busy || isDragging() || this.clear(), LINGER_MS);
  }

  /** The change has been made, and is not shown again until it has been hidden. */
  spend(change) {
    this.#spent = change;
    this.#wanted = null;
  }

  /** A press is about to become an edit, which should find the server idle. */
  postpone() {
    clearTimeout(this.#timer);
  }

  present(picture) {
    this.#image.src = pngUrl(picture);
    this.#image.hidden = false;
  }

  clear() {
    clearTimeout(this.#timer);
    this.#wanted = null;
    this.#image.hidden = true;
  }

  #schedule() {
    clearTimeout(this.#timer);
    const known = this.#drawn.has(this.#session.outcome(this.#wanted));
    this.#timer = setTimeout(() => this.#update(), known ? 0 : REST_MS);
  }

  async #update() {
    const { step, busy } = this.#session;
    const change = this.#wanted;
    if (!change || busy) return;
    const outcome = this.#session.outcome(change);
    const picture = this.#drawn.get(outcome);
    if (!outcome || picture === null) {
      this.#image.hidden = true;
    } else if (picture) {
      this.present(picture);
    } else if (!this.#drawing) {
      this.#drawing = true;
      // A preview that fails is not worth a message: the edit itself will say what is wrong.
      const drawn = await this.#draw(change(step)).catch(() => null);
      this.#drawing = false;
      if (this.#drawn.size >= REMEMBERED[step.source.ids ? "sharp" : "small"]) this.#drawn.clear();
      if (this.#session.step.id === step.id) this.#drawn.set(outcome, drawn);
      if (this.#wanted) this.#schedule();
    }
  }

  async #draw(recipe) {
    const { source } = recipe;
    if (source.ids) return this.#session.rehearse(recipe);
    if (this.#small?.source !== source) this.#small = { source, image: await smallCopy(source.picture) };
    return (await api.compose(composeRequest(recipe, () => this.#small))).image;
  }
}
