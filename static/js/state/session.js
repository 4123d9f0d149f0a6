// The work in progress: a history, and the one request that may add to it. Fires "change" when either
// changes, "step" first when another picture is to be shown, and "news" with a sentence for the user.

import { api } from "../api/client.js";
import { EMPTY, amended, current, movedTo, pushed } from "./history.js";
import { toBase64 } from "../ui/images.js";
import { PromptError, reference, withLockToggled } from "./prompt.js";
import { newId, readFile } from "./reading.js";
import { composedStep, drawRequest } from "./steps.js";

const UNCHANGED = "The picture was not changed";

export class Session extends EventTarget {
  history = EMPTY;
  /** A model that has been chosen and is waiting for a photograph. The current step is out of sight meanwhile. */
  invited = null;
  #models;
  #setup;
  #onFailure;
  /** {controller, edits, opening, done}. `edits` is null while a picture is being opened or invented. */
  #request = null;
  /** {body, controller, reply}: what was asked of the server early, for an edit that is likely to come. */
  #foreseen = null;
  /** {body, reply}: the latest drawing of `rehearse`. */
  #rehearsed = null;

  /** `onFailure(what, error, retry)` hears of whatever could not be done. The history is then as it was. */
  constructor(models, setup, onFailure) {
    super();
    this.#models = models;
    this.#setup = setup;
    this.#onFailure = onFailure;
  }

  get step() {
    return current(this.history);
  }

  get model() {
    return this.#models.find((model) => model.name === this.step?.source.model);
  }

  /** The model that the next picture is for. */
  get chosen() {
    return this.invited ?? this.model;
  }

  get busy() {
    return this.#request !== null;
  }

  /** The picture that is on its way, if any: {name, file}, where `file` is the promise of a Blob. */
  get opening() {
    return this.#request?.opening;
  }

  /** The current step, once all that was asked for has arrived or failed. */
  async settled() {
    while (this.#request) await this.#request.done;
    return this.step;
  }

  invite(model) {
    this.#cancel();
    this.invited = model;
    this.#show(this.history);
  }

  /** The step that a file would begin (see reading.js), once the model has downloaded what it needs. */
  async read(name, file, signal) {
    const model = this.#models.find((known) => known.name === name);
    if (model?.keeps_pixels) await this.#setup.ready(name);
    return readFile(this.#models, name, file, signal);
  }

  /**
   * `read` gives the file as a Blob. It is called here so that a slow file cannot overtake a later one.
   * `at` is a point on the person to edit.
   */
  open(name, read, model, at) {
    const wanted = this.#models.find((known) => known.name === model);
    if (wanted?.keeps_pixels && wanted !== this.chosen) this.invite(wanted);
    const file = Promise.resolve().then(read);
    const make = async (signal) => {
      const step = await this.read(model, { name, original: await toBase64(await file), at }, signal);
      if (step.source.restored) this.dispatchEvent(new CustomEvent("news", { detail: `${step.label}.` }));
      return at ? { ...step, label: "Chose another person" } : step;
    };
    return this.#run(null, make, `Could not open “${name}”`, () => this.open(name, read, model, at), { name, file });
  }

  /** `change` is a pure function from recipe to recipe. */
  async edit(label, change) {
    // An edit is meant for the picture that is on its way.
    while (this.#request && !this.#request.edits) await this.#request.done;
    // Edits that have not arrived yet are sent again with this one, so quick ones add up.
    if (this.step && !this.invited) await this.#draw([...(this.#request?.edits ?? []), { label, change }]);
  }

  /**
   * An edit that needs the server to make its recipe. `propose(step, signal)` resolves to {recipe, reply}, where
   * the reply is there if the recipe is drawn already, or to null if there is nothing to change.
   */
  async invent(label, propose) {
    while (this.#request) await this.#request.done;
    if (!this.step) return;
    const make = async (signal) => {
      const proposal = await propose(this.step, signal);
      return proposal && this.#stepOf(label, proposal.recipe, signal, proposal.reply);
    };
    await this.#run(null, make, UNCHANGED, () => this.invent(label, propose));
  }

  /** Adds an earlier step to the history again. */
  repeat(step, label) {
    this.restore(pushed(this.history, { ...step, id: newId(), label }));
  }

  /** A name for the prompt that a change would give, or null if it would give none or the same. */
  outcome(change) {
    try {
      const recipe = change(this.step);
      return recipe === this.step ? null : JSON.stringify(recipe.prompt.map(reference));
    } catch (error) {
      if (error instanceof PromptError) return null;
      throw error;
    }
  }

  /**
   * Draws a change while its part is still being carried, so that the drop shows at once. `onDrawn` is given the
   * picture. Call the result when the change is no longer likely.
   */
  foresee(change, onDrawn) {
    if (this.busy || !this.outcome(change)) return () => {};
    const body = drawRequest(change(this.step));
    const controller = new AbortController();
    const foreseen = { body: JSON.stringify(body), controller, reply: this.#ask(body, controller.signal) };
    // If it fails, the edit says so.
    foreseen.reply.then(({ image }) => this.#foreseen === foreseen && onDrawn?.(image)).catch(() => {});
    this.#foreseen = foreseen;
    return () => {
      if (this.#foreseen !== foreseen) return;
      this.#foreseen = null;
      controller.abort();
    };
  }

  /** Draws a recipe just as an edit would, and gives the picture. If that edit comes next, it is not drawn twice. */
  async rehearse(recipe) {
    const body = drawRequest(recipe);
    this.#rehearsed = { body: JSON.stringify(body), reply: api.compose(body) };
    return (await this.#rehearsed.reply).image;
  }

  #ask(body, signal) {
    const afresh = () => api.compose(body, signal);
    return this.#rehearsed?.body === JSON.stringify(body) ? this.#rehearsed.reply.catch(afresh) : afresh();
  }

  #compose(body, signal) {
    if (this.#foreseen?.body !== JSON.stringify(body)) return this.#ask(body, signal);
    const { controller, reply } = this.#foreseen;
    this.#foreseen = null;
    signal.addEventListener("abort", () => controller.abort());
    return reply;
  }

  toggleLock(key) {
    this.#show(amended(this.history, withLockToggled(this.step, key)));
  }

  /** While a request is under way or a model is waiting, that is what gets undone. */
  undo() {
    this.goTo(this.history.index - (this.busy || this.invited ? 0 : 1));
  }

  redo() {
    if (this.history.index + 1 in this.history.steps) this.goTo(this.history.index + 1);
  }

  goTo(index) {
    this.restore(movedTo(this.history, index));
  }

  restore(history) {
    this.#cancel();
    this.invited = null;
    this.#show(history);
  }

  #cancel() {
    this.#request?.controller.abort();
    this.#request = null;
  }

  async #draw(edits) {
    let recipe;
    try {
      recipe = edits.reduce((sofar, { change }) => change(sofar), this.step);
    } catch (error) {
      return this.#onFailure(null, error);
    }
    if (recipe === this.step) return;
    const make = (signal) => this.#stepOf(edits.at(-1).label, recipe, signal);
    await this.#run(edits, make, UNCHANGED, () => this.#draw(edits));
  }

  async #stepOf(label, recipe, signal, drawn) {
    const reply = drawn ?? (await this.#compose(drawRequest(recipe), signal));
    // A lock may have been set while the request was under way.
    return composedStep(newId(), label, { ...recipe, locks: this.step.locks }, reply);
  }

  #run(edits, make, what, retry, opening) {
    this.#request?.controller.abort();
    const request = { controller: new AbortController(), edits, opening };
    const finish = (history) => {
      this.#request = null;
      if (history !== this.history) this.invited = null;
      this.#show(history);
    };
    request.done = make(request.controller.signal).then(
      (step) => {
        if (this.#request === request) finish(step ? pushed(this.history, step) : this.history);
      },
      (error) => {
        if (this.#request !== request) return;
        finish(this.history);
        this.#onFailure(what, error, retry);
      },
    );
    this.#request = request;
    this.#show(this.history);
    return request.done;
  }

  #show(history) {
    const before = this.step;
    this.history = history;
    if (this.step?.id !== before?.id) this.dispatchEvent(new Event("step"));
    this.dispatchEvent(new Event("change"));
  }
}
