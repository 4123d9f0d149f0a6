// Follows what a model for photographs downloads on first use. Fires "change" at each report. With the model's
// name, it fires "stocking" while pictures join the library, and "stocked" once it has all that it is going to get.

import { api } from "../api/client.js";

const POLL_MS = 600;

const isUnderWay = ({ state }) => state === "waiting" || state === "working";

const picturesOf = ({ steps }) => steps.find(({ unit }) => unit === "pictures")?.done ?? 0;

export class Setup extends EventTarget {
  /** By model: the last reply of /setup, with a `problem` if the server could not be asked. */
  #states = new Map();
  #watched = new Set();

  stateOf(model) {
    return this.#states.get(model) ?? { ready: false, steps: [] };
  }

  /** Starts whatever is missing or has failed, and follows it to its end. */
  async watch(model) {
    if (this.#watched.has(model)) return;
    this.#watched.add(model);
    for (;;) {
      const state = await api.setup(model).catch(({ message }) => ({ ready: false, steps: [], problem: message }));
      const grown = picturesOf(state) > picturesOf(this.stateOf(model));
      this.#states.set(model, state);
      this.dispatchEvent(new Event("change"));
      if (!state.steps.some(isUnderWay)) break;
      if (grown) this.dispatchEvent(new CustomEvent("stocking", { detail: model }));
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
    this.#watched.delete(model);
    if (this.stateOf(model).ready) this.dispatchEvent(new CustomEvent("stocked", { detail: model }));
  }

  /** Resolves once the model can edit. It outlasts a failure, which the user may yet put right. */
  async ready(model) {
    if (!this.stateOf(model).ready) this.watch(model);
    while (!this.stateOf(model).ready) {
      await new Promise((resolve) => this.addEventListener("change", resolve, { once: true }));
    }
  }
}
