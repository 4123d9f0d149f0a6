// A picture that is being edited: its history, and the queue of its pending edits (see edits.js). They are drawn one
// after another, each as a step of its own, whether or not the picture is shown. Emits "change".
//
// An edit leaves the queue only when it arrives, is refused or is undone. If the server cannot draw it for now, the whole
// queue waits until it is resumed, so that edits keep their order.

import { stepAfter } from "./edits.js";
import { Emitter } from "./emitter.js";
import { amended, current, movedTo, pushed } from "./history.js";
import { can, isStale, listedModel, modelOf, refreshModels } from "./models.js";
import { notify, report } from "./notices.js";
import { PromptError, newId, withLockToggled } from "./prompt.js";
import { readAgain } from "./reading.js";
import { isOutdatedBy } from "./steps.js";

const UNREAD = "The model has changed, and could not read this step again";
const LEFT = new Error("The page was left before that was drawn.");
const NO_MODEL = new Error("The server no longer has its model.");

const outcomeOf = (promise) => promise.then((step) => ({ step }), (error) => ({ error }));

export class Picture extends Emitter {
  /** The error that the pending edits wait for the user after, if they do. */
  obstacle = null;
  /** By edit, what resolves the promise of `add`. */
  #resolvers = new WeakMap();
  /** {edit, controller}: the request under way. With no `edit`, it is reading a stale step again. */
  #running = null;
  /** The id of the stale step that could not be read again. */
  #unread = null;
  /** The id of a step whose slots the server no longer has. */
  #outdated = null;
  /** The requests for which a step has been read again. That is done once, as it may not help. */
  #retried = new WeakSet();
  /** The step to show once the edits have arrived. */
  #wanted = null;
  /** The arguments of `report`. A failure is reported after the edits that follow it, whose steps would clear the message. */
  #failure = null;

  constructor(history, edits = [], id = newId()) {
    super();
    Object.assign(this, { history, edits, id });
    if (edits.length > 0) this.obstacle = LEFT;
  }

  get step() {
    return current(this.history);
  }

  get busy() {
    return this.#running !== null;
  }

  get hasEditsUnderWay() {
    return this.edits.length > 0 && !this.obstacle;
  }

  /** The current step, once every request has finished or failed. */
  async settled() {
    while (this.busy) await this.next("change");
    return this.step;
  }

  /** Resolves to what `use(step)` does with the step that has every pending edit. Rejects if one cannot be drawn now. */
  async withResult(use) {
    // Another browser may have renamed the model, or changed its parts.
    await refreshModels().catch(() => {});
    this.resume();
    const step = await this.settled();
    if (this.obstacle) throw this.obstacle;
    try {
      return await use(step);
    } catch (error) {
      if (!this.#noticeOutdated(step, error, use)) throw error;
      return this.withResult(use);
    }
  }

  /** Resolves when the edit has left the queue, to whether it was found to change nothing. */
  add(edit) {
    this.#wanted = null;
    this.edits = [...this.edits, edit];
    return new Promise((resolve) => {
      this.#resolvers.set(edit, resolve);
      this.resume();
    });
  }

  /** Goes on with the edits that wait. */
  resume() {
    this.obstacle = null;
    this.refresh();
  }

  /** Drops those pending edits, or else all. */
  discard(edits = this.edits) {
    if (edits.includes(this.#running?.edit)) this.#stop();
    for (const edit of edits) this.#end(edit);
    this.#advance();
  }

  /** While edits are pending, the last of them is what gets undone. */
  undo() {
    if (this.edits.length > 0) this.discard(this.edits.slice(-1));
    else this.goTo(this.history.index - 1);
  }

  redo() {
    if (this.edits.length === 0) this.goTo(this.history.index + 1);
  }

  /** Pending edits were made for the current step, so they are drawn first. */
  goTo(index) {
    this.#wanted = this.history.steps[index]?.id;
    if (this.#wanted && this.edits.length === 0) this.#stop();
    this.resume();
  }

  toggleLock(key) {
    this.history = amended(this.history, withLockToggled(this.step, key));
    this.emit("change");
  }

  /** Reads the current step again, if its model has changed. */
  refresh() {
    this.#unread = null;
    this.#advance();
  }

  #stop() {
    this.#running?.controller.abort();
    this.#running = null;
  }

  #end(edit, isVoid = false) {
    this.edits = this.edits.filter((other) => other !== edit);
    if (this.edits.length === 0) this.obstacle = null;
    this.#resolvers.get(edit)?.(isVoid);
  }

  #wait(obstacle) {
    this.obstacle = obstacle;
    this.#wanted = null;
  }

  /** Whether a request's error is the first to show that a step must be read again. */
  #noticeOutdated(step, error, request) {
    if (this.#outdated === step.id || this.#retried.has(request) || !isOutdatedBy(step, error)) return false;
    this.#outdated = step.id;
    this.#retried.add(request);
    return true;
  }

  #advance() {
    if (!this.busy && !this.obstacle) {
      const [edit] = this.edits;
      if (!edit && this.#wanted) this.#moveToWanted();
      const { step } = this;
      const mustRead = (isStale(step) || this.#outdated === step.id) && (edit || this.#unread !== step.id);
      if (edit && !listedModel(step.source)) this.#wait(NO_MODEL);
      else if (mustRead) this.#run(null);
      else if (edit) this.#run(edit);
    }
    this.emit("change");
    if (!this.#failure || this.busy) return;
    const failure = this.#failure;
    this.#failure = null;
    report(...failure);
  }

  #moveToWanted() {
    this.history = movedTo(this.history, this.history.steps.findIndex(({ id }) => id === this.#wanted));
    this.#wanted = null;
  }

  async #run(edit) {
    const running = { edit, controller: new AbortController() };
    this.#running = running;
    const { step } = this;
    const { signal } = running.controller;
    const model = modelOf(step);
    const recheck = () => refreshModels().catch(() => {});
    // The server refuses the vectors of other weights. Slots that keep their pixels would be drawn, but wrongly.
    const checking = can(model, "keep_pixels") && recheck();
    const { step: next, error } = await outcomeOf(edit ? stepAfter(this, edit, signal) : readAgain(step, signal));
    const isRefused = error && !error.retryable && !(error instanceof PromptError) && !signal.aborted;
    await (isRefused ? recheck() : checking);
    if (this.#running !== running) return;
    this.#running = null;
    const now = listedModel(step.source);
    const isOvertaken = now?.name !== model.name || now.revision !== model.revision;
    // An edit that is overtaken is made again, with the model as it is now.
    if (!isOvertaken && !error) this.#land(edit, next);
    else if (!isOvertaken && !(edit && this.#noticeOutdated(step, error, edit))) this.#fail(edit, error);
    else if (!now) this.#unread = step.id;
    this.#advance();
  }

  #land(edit, step) {
    if (edit) {
      if (step) this.history = pushed(this.history, step);
      this.#end(edit, !step);
    } else {
      this.history = amended(this.history, step);
      notify("The model has changed, so the slots of this step were read again from its picture.");
    }
  }

  #fail(edit, error) {
    if (!edit) this.#unread = this.step.id;
    if (this.edits.length > 0 && (error.retryable || !edit)) return this.#wait(error);
    if (edit) this.#end(edit);
    this.#failure = [edit ? `“${this.step.source.name}” was not changed` : UNREAD, error, () => this.refresh()];
  }
}
