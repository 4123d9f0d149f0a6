// Watches whether the server answers. `connection.state` is "fine", "slow" while a request is overdue, or "away"
// while the server does not even answer /health. Dispatches "change" when that is another, "back" when the server
// answers after a failure, and "wrote" when this page has changed something that the server keeps.
//
// No request is ever given up, as a server that hangs may yet answer it.

import { address } from "./address.js";

const PROBE_AFTER_MS = 5000;
const PROBE_MS = 4000;
const RETRY_MS = 1500;
const OVERDUE_MS = 30_000;

class Connection extends EventTarget {
  state = "fine";
  #away = false;
  #overdue = 0;
  #probing = null;

  /** Follows a request's promise. One that `mayBeLong`, such as an upload, is never overdue. */
  async watch(request, mayBeLong) {
    const probes = setInterval(() => this.untilAnswering(), PROBE_AFTER_MS);
    let isOverdue = false;
    const deadline = setTimeout(() => {
      isOverdue = !mayBeLong;
      this.#overdue += isOverdue;
      this.#update();
    }, OVERDUE_MS);
    try {
      return await request;
    } catch (error) {
      if (error.unreachable) this.#recover();
      throw error;
    } finally {
      clearInterval(probes);
      clearTimeout(deadline);
      this.#overdue -= isOverdue;
      this.#update();
    }
  }

  /** Resolves once the server answers, to whether it was away first. */
  untilAnswering() {
    this.#probing ??= this.#probe().finally(() => (this.#probing = null));
    return this.#probing;
  }

  async #probe() {
    const answers = () => fetch(address("/health"), { cache: "no-store", signal: AbortSignal.timeout(PROBE_MS) }).then(({ ok }) => ok, () => false);
    if (await answers()) return false;
    this.#away = true;
    this.#update();
    do await pause();
    while (!(await answers()));
    this.#away = false;
    this.#update();
    this.dispatchEvent(new Event("back"));
    return true;
  }

  /** After a mere blip, the pause keeps a request that always fails from being repeated without end or rest. */
  async #recover() {
    if (await this.untilAnswering()) return;
    await pause();
    this.dispatchEvent(new Event("back"));
  }

  #update() {
    const state = this.#away ? "away" : this.#overdue > 0 ? "slow" : "fine";
    if (state === this.state) return;
    this.state = state;
    this.dispatchEvent(new Event("change"));
  }
}

const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY_MS));

export const connection = new Connection();
