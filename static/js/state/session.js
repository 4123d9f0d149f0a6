// The picture that is shown, and the one that is being opened. Emits "step" when another step is to be shown, then
// "model" with the chosen model when that is another, then "change" after any change. Emits "progress" when more is
// known of the picture that is being opened, and "opened" with each new picture, whether or not it is shown.

import { toBase64 } from "../api/base64.js";
import { api } from "../api/client.js";
import { drawAhead } from "./drawing.js";
import { Emitter } from "./emitter.js";
import { begunWith } from "./history.js";
import { can, editsParts, listedModel, modelForAnyPicture, modelList, modelNamed, modelOf } from "./models.js";
import { notify, report } from "./notices.js";
import { Picture } from "./picture.js";
import { PromptError } from "./prompt.js";
import { readFile } from "./reading.js";
import { signatureOf } from "./steps.js";

const NO_SUBJECT = /no \w+ was found in this picture/;
const ANOTHER_MODEL = "The sliders button can open it with another model.";
const NO_HISTORY = { steps: [], index: -1 };

class Session extends Emitter {
  /** See picture.js. */
  picture = null;
  /** A model that has been chosen and is waiting for a photograph. The picture is hidden meanwhile. */
  pendingModel = null;
  /**
   * The picture that will be shown once it is open, if any: {name, model, mayDiffer, file, progress?, controller, done}, where
   * `file` is the promise of a Blob, and `done` that of the picture.
   */
  opening = null;
  #last = {};
  #update = () => this.#announce();

  get history() {
    return this.picture?.history ?? NO_HISTORY;
  }

  get step() {
    return this.picture?.step ?? null;
  }

  get model() {
    return this.step ? modelOf(this.step) : undefined;
  }

  /** The model that the next picture is for. */
  get chosen() {
    return this.pendingModel ?? this.model;
  }

  get busy() {
    return Boolean(this.opening || this.picture?.busy);
  }

  get canUndo() {
    return this.history.index > 0 || Boolean(this.opening || this.picture?.edits.length);
  }

  get canRedo() {
    return this.history.index + 1 in this.history.steps && this.picture.edits.length === 0;
  }

  /** The picture that is shown or being opened now. */
  async #meant() {
    const { picture } = this;
    return (await this.opening?.done) ?? picture;
  }

  /** Its step, once its requests have finished or failed. */
  async settled() {
    return (await this.#meant())?.settled() ?? null;
  }

  /** For whatever leaves the editor, which must lack no edit: see picture.js. With no picture, nothing is done. */
  async withResult(use) {
    return (await this.#meant())?.withResult(use);
  }

  /** A picture that was being opened is still opened, but not shown. */
  show(picture, pendingModel = null) {
    this.picture?.removeEventListener("change", this.#update);
    Object.assign(this, { picture, pendingModel, opening: null });
    picture?.refresh();
    picture?.addEventListener("change", this.#update);
    this.#announce();
  }

  waitForPhotograph(model) {
    this.show(this.picture, model);
  }

  /**
   * Opens a file as a new picture. `read` gives it as a Blob, and is called here so that a slow file cannot overtake
   * a later one. If the model `mayDiffer`, it is only a preference. Resolves to the picture, unless that fails.
   */
  open(name, read, model, mayDiffer = false) {
    const wanted = modelNamed(model);
    const opening = { name, model, mayDiffer, file: Promise.resolve().then(read), controller: new AbortController() };
    opening.done = this.#open(opening).catch((error) => {
      if (opening.controller.signal.aborted) return;
      if (this.opening === opening) this.show(this.picture, this.pendingModel);
      const other = editsParts(wanted) && NO_SUBJECT.test(error.message) && modelForAnyPicture();
      if (other) error.alternative = { label: `Edit it with ${other.name}`, run: () => this.open(name, () => opening.file, other.name) };
      report(`Could not open “${name}”`, error, () => this.open(name, read, model, mayDiffer));
    });
    this.opening = opening;
    this.#awaitDownloads(opening);
    return opening.done;
  }

  /** The welcome screen shows the downloads of a picture's model. */
  #awaitDownloads(opening) {
    const model = modelNamed(opening.model);
    if (this.opening === opening && can(model, "download") && model !== this.chosen) this.pendingModel = model;
    this.#announce();
  }

  async #open(opening) {
    const { name, model: preferred, file, controller: { signal } } = opening;
    const onProgress = (progress) => {
      opening.progress = progress;
      this.emit("progress");
    };
    const original = await toBase64(await file);
    if (opening.mayDiffer) {
      opening.model = (await api.chooseModel({ model: preferred, image: original }, signal)).model;
      this.#awaitDownloads(opening);
    }
    const step = await readFile(opening.model, { name, original }, signal, onProgress);
    signal.throwIfAborted();
    const picture = new Picture(begunWith(step));
    this.emit("opened", picture);
    if (this.opening === opening) this.show(picture);
    if (step.source.restored) notify(`${step.label}.`);
    else if (opening.model !== preferred) notify(`Opened with ${opening.model}, which suits it. ${ANOTHER_MODEL}`);
    return picture;
  }

  /**
   * Queues an edit (see edits.js), and resolves as `Picture.add` does. It applies to the picture that is being opened,
   * unless that is for another model than the library shows.
   */
  async edit(edit) {
    const { opening, model } = this;
    let picture = this.pendingModel ? null : this.picture;
    if (opening && opening.model === model?.name) {
      const opened = await opening.done;
      if (opened && modelOf(opened.step).id === model.id) picture = opened;
    }
    return picture?.add(edit);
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

  /** Draws a change while its part is still being dragged, so that the drop shows at once. See `drawAhead`. */
  prefetch(change, onDrawn) {
    if (!this.busy && this.outcome(change)) return drawAhead(change(this.step), onDrawn);
  }

  toggleLock(key) {
    this.picture.toggleLock(key);
  }

  /** While a picture is being opened or a model is pending, that is what gets undone. */
  undo() {
    if (!this.opening && !this.pendingModel) return this.picture?.undo();
    this.opening?.controller.abort();
    this.show(this.picture);
  }

  redo() {
    if (!this.pendingModel) this.picture?.redo();
  }

  goTo(index) {
    this.picture.goTo(index);
  }

  /** Takes up the server's list of models, in which the picture's model may have changed. */
  followModels() {
    this.pendingModel &&= listedModel({ modelId: this.pendingModel.id }) ?? null;
    this.picture?.refresh();
    this.#announce();
  }

  #announce() {
    const { picture, step, model, chosen } = this;
    const last = this.#last;
    this.#last = { picture, id: step?.id, model, chosen };
    if (step && (picture !== last.picture || step.id !== last.id || model !== last.model)) this.emit("step", step);
    if (chosen && chosen !== last.chosen) this.emit("model", chosen);
    this.emit("change");
  }
}

export const session = new Session();

modelList.on("change", () => session.followModels());
