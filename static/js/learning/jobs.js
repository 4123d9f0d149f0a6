// The server's jobs, which are polled while any is active. Emits "change" after each answer, and before that
// "usable" and "ended" with each job that has just become so.

import { learningApi } from "../api/learning.js";
import { Emitter } from "../state/index.js";

const POLL_MS = 700;

export const isActive = ({ state }) => ["waiting", "running", "cancelling"].includes(state);

class Jobs extends Emitter {
  all = [];
  /** Whether the last poll got no answer. Polling goes on, as a job resumes when its server is back. */
  unreachable = false;
  #asking = Promise.resolve();
  #timer;

  find(id) {
    return this.all.find((job) => job.id === id);
  }

  of(model) {
    return this.all.find((job) => job.model === model);
  }

  /** Asks after any earlier question has been answered, so that no answer overtakes another. */
  refresh() {
    this.#asking = this.#asking.then(() => this.#ask());
    return this.#asking;
  }

  async #ask() {
    clearTimeout(this.#timer);
    const now = await learningApi.jobs().catch(() => null);
    const before = this.all;
    this.unreachable = now === null;
    this.all = now ?? before;
    for (const job of this.all) {
      const earlier = before.find(({ id }) => id === job.id);
      if (earlier && !earlier.usable && job.usable) this.emit("usable", job);
      if (earlier && isActive(earlier) && !isActive(job)) this.emit("ended", job);
    }
    this.emit("change");
    if (this.all.some(isActive)) this.#timer = setTimeout(() => this.refresh(), POLL_MS);
  }
}

export const jobs = new Jobs();
