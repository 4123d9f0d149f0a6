// A picture that is being edited: its history, and the edits that are on their way to it. They are drawn one after
// another, each as a step of its own, whether or not the picture is shown. Emits "change".

import { Emitter } from "./emitter.js";
import { amended, current, movedTo, pushed } from "./history.js";
import { isStale, refreshModels } from "./models.js";
import { notify, report } from "./notices.js";
import { PromptError, newId, withLockToggled } from "./prompt.js";
import { readAgain } from "./reading.js";
import { sourcesOf, withSources } from "./steps.js";

const UNREAD = "The model has changed, and could not read this step again";

export class Picture extends Emitter {
  /** The edits that have not arrived, each as {make, resolve}. */
  #edits = [];
  /** Those that the server failed to draw, which can be tried again until the history changes. */
  #failed = [];
  /** {edit, controller}: the request under way. With no `edit`, it is reading a stale step again. */
  #running = null;
  /** The stale step that could not be read again. */
  #unread = null;
  /** The step to show once the edits have arrived. */
  #wanted = null;
  /** {what, error}: the last failure. It is reported after the edits that follow it, whose steps would clear the message. */
  #failure = null;
  #mustReport = false;

  constructor(history, id = newId()) {
    super();
    this.history = history;
    this.id = id;
  }

  get step() {
    return current(this.history);
  }

  get busy() {
    return this.#running !== null;
  }

  get hasEditsUnderWay() {
    return this.#edits.length > 0;
  }

  get hasFailedEdits() {
    return this.#failed.length > 0;
  }

  /** The current step, once every request has finished or failed. */
  async settled() {
    while (this.busy) await this.next("change");
    return this.step;
  }

  /** `make(step, signal)` resolves to the step that follows, or to null. This resolves when that has arrived or failed. */
  add(make) {
    this.#wanted = null;
    return new Promise((resolve) => {
      this.#edits.push({ make, resolve });
      this.#advance();
    });
  }

  /** While edits are under way, the last of them is what gets undone. */
  undo() {
    const edit = this.#edits.pop();
    if (!edit) return this.goTo(this.history.index - 1);
    if (this.#running.edit === edit) this.#stop();
    edit.resolve();
    this.#advance();
  }

  redo() {
    if (!this.hasEditsUnderWay) this.goTo(this.history.index + 1);
  }

  goTo(index) {
    this.#wanted = this.history.steps[index]?.id;
    if (this.#wanted && !this.hasEditsUnderWay) this.#stop();
    this.#advance();
  }

  toggleLock(key) {
    this.history = amended(this.history, withLockToggled(this.step, key));
    this.emit("change");
  }

  /** Changes the sources of a model that has been renamed or altered. */
  amendSources(model, changes) {
    if (this.step.source.model !== model) return;
    const own = this.history.steps.flatMap(sourcesOf).filter((source) => source.model === model);
    const changed = new Map(own.map((source) => [source, { ...source, ...changes }]));
    const steps = this.history.steps.map((step) => withSources(step, (source) => changed.get(source) ?? source));
    this.history = { ...this.history, steps };
    this.#stop();
    this.#advance();
  }

  /** Reads the current step again, if its model's weights have changed. */
  refresh() {
    this.#unread = null;
    this.#advance();
  }

  /** Offers once more to try the edits that failed. */
  remind() {
    if (this.hasFailedEdits && !this.busy) this.#report();
  }

  #stop() {
    this.#running?.controller.abort();
    this.#running = null;
  }

  #advance() {
    if (!this.busy) {
      const [edit] = this.#edits;
      if (!edit && this.#wanted) this.#moveToWanted();
      if (isStale(this.step) && (edit || this.#unread !== this.step.id)) this.#run(null, readAgain);
      else if (edit) this.#run(edit, edit.make);
    }
    this.emit("change");
    if (this.#mustReport && !this.busy) this.#report();
  }

  #report() {
    this.#mustReport = false;
    report(this.#failure.what, this.#failure.error, () => this.#retry());
  }

  #moveToWanted() {
    const moved = movedTo(this.history, this.history.steps.findIndex(({ id }) => id === this.#wanted));
    if (moved !== this.history && !this.#mustReport) this.#failed = [];
    this.history = moved;
    this.#wanted = null;
  }

  async #run(edit, make) {
    const running = { edit, controller: new AbortController() };
    this.#running = running;
    const attempt = async () => make(this.step, running.controller.signal);
    const outcome = await attempt().then((step) => ({ step }), (error) => ({ error }));
    const isRefused = edit && outcome.error && !outcome.error.retryable && !(outcome.error instanceof PromptError);
    // The server may have other weights by now. The edit is then made again, once its step has been read by those.
    if (isRefused && this.#running === running) await refreshModels().catch(() => {});
    if (this.#running !== running) return;
    this.#running = null;
    if (isRefused && isStale(this.step)) return this.#advance();
    const ended = outcome.error ? this.#fail(edit, outcome.error) : this.#land(edit, outcome.step);
    this.#advance();
    for (const { resolve } of ended) resolve();
  }

  /** Returns the edits that have ended. */
  #land(edit, step) {
    if (!edit) {
      this.history = amended(this.history, step);
      notify("The model has changed, so the slots of this step were read again from its picture.");
      return [];
    }
    if (step) {
      this.history = pushed(this.history, step);
      this.#failed = [];
    }
    return this.#edits.splice(0, 1);
  }

  /** Returns the edits that have ended. Those behind one that can be tried again wait with it, to keep their order. */
  #fail(edit, error) {
    const ended = this.#edits.splice(0, error.retryable || !edit ? Infinity : 1);
    if (error.retryable) this.#failed.push(...ended);
    if (!edit) this.#unread = this.step.id;
    this.#failure = { what: edit ? `“${this.step.source.name}” was not changed` : UNREAD, error };
    this.#mustReport = true;
    return ended;
  }

  #retry() {
    this.#edits.push(...this.#failed.splice(0));
    this.refresh();
  }
}
