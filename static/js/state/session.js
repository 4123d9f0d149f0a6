// The work in progress: a history, and the one request that may add to it. Emits "step" when another picture is to
// be shown, then "model" with the chosen model when that is another, then "change" after any change. Emits
// "progress" when more is known of the picture that is being opened.

import { toBase64 } from "../api/base64.js";
import { api } from "../api/client.js";
import { Emitter } from "./emitter.js";
import { EMPTY, amended, current, movedTo, pushed } from "./history.js";
import { can, editsParts, modelForAnyPicture, modelNamed } from "./models.js";
import { notify, report } from "./notices.js";
import { PromptError, newId, withLockToggled } from "./prompt.js";
import { readFile } from "./reading.js";
import { setup } from "./setup.js";
import { composedStep, drawRequest, signatureOf } from "./steps.js";

const UNCHANGED = "The picture was not changed";
const NO_SUBJECT = /no \w+ was found in this picture/;

class Session extends Emitter {
  history = EMPTY;
  /** A model that has been chosen and is waiting for a photograph. The current step is hidden meanwhile. */
  pendingModel = null;
  #lastChosen;
  /** {controller, edits, opening, done}. `edits` is null while a picture is being opened or generated. */
  #request = null;
  /** {body, controller, reply}: the latest request of `prefetch`. */
  #prefetched = null;
  /** {body, reply}: the latest request of `drawPreview`. */
  #previewed = null;

  get step() {
    return current(this.history);
  }

  get model() {
    return modelNamed(this.step?.source.model);
  }

  /** The model that the next picture is for. */
  get chosen() {
    return this.pendingModel ?? this.model;
  }

  get busy() {
    return this.#request !== null;
  }

  /** The picture that is being opened, if any: {name, file, progress?}, where `file` is the promise of a Blob. */
  get opening() {
    return this.#request?.opening;
  }

  /** The current step, once every request has finished or failed. */
  async settled() {
    while (this.#request) await this.#request.done;
    return this.step;
  }

  waitForPhotograph(model) {
    this.restore(this.history, model);
  }

  /** The first step of a file (see reading.js), once the model has downloaded what it needs. */
  async read(model, file, signal, onProgress) {
    if (can(modelNamed(model), "download")) await setup.ready(model);
    return readFile(model, file, signal, onProgress);
  }

  /**
   * `read` gives the file as a Blob. It is called here so that a slow file cannot overtake a later one.
   * `at` is a point on the person to edit.
   */
  open(name, read, model, at) {
    const wanted = modelNamed(model);
    if (can(wanted, "download") && wanted !== this.chosen) this.waitForPhotograph(wanted);
    const file = Promise.resolve().then(read);
    const opening = { name, file };
    const onProgress = (progress) => {
      opening.progress = progress;
      this.emit("progress");
    };
    const offerAnother = (error) => {
      const other = editsParts(wanted) && NO_SUBJECT.test(error.message) && modelForAnyPicture();
      if (other) error.alternative = { label: `Edit it with ${other.name}`, run: () => this.open(name, () => file, other.name) };
      throw error;
    };
    const make = async (signal) => {
      const original = await toBase64(await file);
      const step = await this.read(model, { name, original, at }, signal, onProgress).catch(offerAnother);
      if (step.source.restored) notify(`${step.label}.`);
      return at ? { ...step, label: "Chose another person" } : step;
    };
    return this.#run(null, make, `Could not open “${name}”`, () => this.open(name, read, model, at), opening);
  }

  /** `change` is a pure function from recipe to recipe. */
  async edit(label, change) {
    // An edit applies to the picture that is being opened or generated, so it waits for that.
    while (this.#request && !this.#request.edits) await this.#request.done;
    // Edits that have not arrived yet are sent again with this one, so quick ones add up.
    if (this.step && !this.pendingModel) await this.#draw([...(this.#request?.edits ?? []), { label, change }]);
  }

  /**
   * An edit that needs the server to make its recipe. `propose(step, signal)` resolves to {recipe, reply}, where
   * the reply is there if the recipe is drawn already, or to null if there is nothing to change.
   */
  async generate(label, propose) {
    while (this.#request) await this.#request.done;
    if (!this.step) return;
    const make = async (signal) => {
      const proposal = await propose(this.step, signal);
      return proposal && this.#stepOf(label, proposal.recipe, signal, proposal.reply);
    };
    await this.#run(null, make, UNCHANGED, () => this.generate(label, propose));
  }

  /** Adds an earlier step to the history again. */
  repeat(step, label) {
    this.restore(pushed(this.history, { ...step, id: newId(), label }));
  }

  /** A key for the prompt that a change would give, or null if the change is not allowed or has no effect. */
  outcome(change) {
    try {
      const recipe = change(this.step);
      return recipe === this.step ? null : JSON.stringify(recipe.prompt.map(signatureOf));
    } catch (error) {
      if (error instanceof PromptError) return null;
      throw error;
    }
  }

  /**
   * Draws a change while its part is still being dragged, so that the drop shows at once. `onDrawn` is given the
   * picture. Returns a function that cancels the request, if one was made.
   */
  prefetch(change, onDrawn) {
    if (this.busy || !this.outcome(change)) return;
    const body = drawRequest(change(this.step));
    const controller = new AbortController();
    const prefetched = { body: JSON.stringify(body), controller, reply: this.#ask(body, controller.signal) };
    // A failure is reported by the edit, if that follows.
    prefetched.reply.then(({ image }) => this.#prefetched === prefetched && onDrawn?.(image)).catch(() => {});
    this.#prefetched = prefetched;
    return () => {
      if (this.#prefetched !== prefetched) return;
      this.#prefetched = null;
      controller.abort();
    };
  }

  /** Draws a recipe just as an edit would, and gives the picture. If that edit comes next, it is not drawn twice. */
  async drawPreview(recipe) {
    const body = drawRequest(recipe);
    this.#previewed = { body: JSON.stringify(body), reply: api.compose(body) };
    return (await this.#previewed.reply).image;
  }

  #ask(body, signal) {
    const afresh = () => api.compose(body, signal);
    return this.#previewed?.body === JSON.stringify(body) ? this.#previewed.reply.catch(afresh) : afresh();
  }

  #compose(body, signal) {
    if (this.#prefetched?.body !== JSON.stringify(body)) return this.#ask(body, signal);
    const { controller, reply } = this.#prefetched;
    this.#prefetched = null;
    signal.addEventListener("abort", () => controller.abort());
    return reply;
  }

  toggleLock(key) {
    this.#show(amended(this.history, withLockToggled(this.step, key)));
  }

  /** While a request is under way or a model is pending, that is what gets undone. */
  undo() {
    this.goTo(this.history.index - (this.busy || this.pendingModel ? 0 : 1));
  }

  redo() {
    if (this.history.index + 1 in this.history.steps) this.goTo(this.history.index + 1);
  }

  goTo(index) {
    this.restore(movedTo(this.history, index));
  }

  /** Cancels the request, and shows that history. */
  restore(history, pendingModel = null) {
    this.#request?.controller.abort();
    this.#request = null;
    this.pendingModel = pendingModel;
    this.#show(history);
  }

  async #draw(edits) {
    let recipe;
    try {
      recipe = edits.reduce((sofar, { change }) => change(sofar), this.step);
    } catch (error) {
      return report(UNCHANGED, error);
    }
    if (recipe === this.step) return;
    const make = (signal) => this.#stepOf(edits.at(-1).label, recipe, signal);
    await this.#run(edits, make, UNCHANGED, () => this.#draw(edits));
  }

  async #stepOf(label, recipe, signal, reply) {
    reply ??= await this.#compose(drawRequest(recipe), signal);
    // A lock may have been set while the request was under way.
    return composedStep(newId(), label, { ...recipe, locks: this.step.locks }, reply);
  }

  /** Replaces the request with one that adds the step of `make(signal)`. A failure leaves the history as it was. */
  #run(edits, make, what, retry, opening) {
    this.#request?.controller.abort();
    const request = { controller: new AbortController(), edits, opening };
    const finish = (step) => {
      this.#request = null;
      if (step) this.pendingModel = null;
      this.#show(step ? pushed(this.history, step) : this.history);
    };
    request.done = make(request.controller.signal).then(
      (step) => this.#request === request && finish(step),
      (error) => {
        if (this.#request !== request) return;
        finish();
        report(what, error, retry);
      },
    );
    this.#request = request;
    this.#show(this.history);
    return request.done;
  }

  #show(history) {
    const before = this.step;
    this.history = history;
    const { step, chosen } = this;
    if (step?.id !== before?.id) this.emit("step", step);
    if (chosen && chosen !== this.#lastChosen) this.emit("model", chosen);
    this.#lastChosen = chosen;
    this.emit("change");
  }
}

export const session = new Session();
