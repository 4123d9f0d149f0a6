// Follows what a model downloads on first use. Emits "change" at each report. With the model's name, it emits
// "pictures" when more of its library's pictures have arrived, and "finished" when nothing more will.

import { api } from "../api/client.js";
import { elsewhere } from "./elsewhere.js";
import { Emitter } from "./emitter.js";

const POLL_MS = 600;
const UNKNOWN = { ready: false, steps: [] };

const isUnderWay = ({ state }) => state === "waiting" || state === "working";

const picturesOf = ({ steps }) => steps.find(({ unit }) => unit === "pictures")?.done ?? 0;

class Setup extends Emitter {
  /** By model: the last reply of /setup, with a `problem` if the server could not be asked. */
  #states = new Map();
  #watched = new Set();

  stateOf(model) {
    return this.#states.get(model) ?? UNKNOWN;
  }

  /** Whether a model is ready, and nothing more of it will arrive. */
  isFinished(model) {
    const { ready, steps } = this.stateOf(model);
    return ready && !steps.some(isUnderWay);
  }

  /** Starts whatever is missing or has failed, and follows it to its end. */
  async watch(model) {
    if (this.#watched.has(model)) return;
    this.#watched.add(model);
    for (;;) {
      const state = await api.setup(model).catch(({ message }) => ({ ...UNKNOWN, problem: message }));
      const grown = picturesOf(state) > picturesOf(this.stateOf(model));
      this.#states.set(model, state);
      this.emit("change");
      if (!state.steps.some(isUnderWay)) break;
      if (grown) this.emit("pictures", model);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
    this.#watched.delete(model);
    if (this.stateOf(model).ready) this.emit("finished", model);
  }

  /** Goes on following the models whose last question got no answer. */
  carryOn() {
    for (const [model, { problem }] of this.#states) if (problem) this.watch(model);
  }

  /** Resolves once the model can edit. It goes on waiting after a failure, as the user may try again. */
  async ready(model) {
    if (!this.stateOf(model).ready) this.watch(model);
    while (!this.stateOf(model).ready) await this.next("change");
  }
}

export const setup = new Setup();

elsewhere.on("server", () => setup.carryOn());
