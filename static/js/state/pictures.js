// All the user's pictures. Each is saved as it changes, and stays until it is closed. Only those that are shown, busy
// or not yet saved are held in memory. Emits "change" when a picture, the list or the `problem` is another.

import { elsewhere, tellOtherTabs } from "./elsewhere.js";
import { Emitter } from "./emitter.js";
import { isEdited } from "./history.js";
import { migrate } from "./migration.js";
import { notify } from "./notices.js";
import { Picture } from "./picture.js";
import { session } from "./session.js";
import { deletePicture, entryOf, listPictures, loadCover, loadPicture, savePicture } from "./storage.js";

// A picture that was only looked at holds no work, so this many are kept.
const MOST_UNEDITED = 6;

class Pictures extends Emitter {
  /** The error with which the database last failed to store something, until it has stored everything. */
  problem = null;
  /** The saved pictures' entries: see storage.js. */
  #entries = [];
  #held = new Set();
  /** By picture: {used, saved}, where `saved` is its {history, edits, revision, used} as it was last loaded or saved. */
  #states = new WeakMap();
  /** The database's work, one piece after another. */
  #queue = Promise.resolve();
  #lastUsed = 0;

  /** An entry for each picture, the last used first. */
  get list() {
    const held = [...this.#held].map((picture) => entryOf(picture.id, picture, this.#states.get(picture).used));
    const others = this.#entries.filter((entry) => !this.#find(entry.id));
    return [...held, ...others].toSorted((a, b) => b.used - a.used);
  }

  /** Those in memory, which include every one that was shown and still has pending edits. */
  get held() {
    return [...this.#held];
  }

  /** Whether leaving the page now would lose an edit, or break one off. */
  get hasUnsavedWork() {
    return [...this.#held].some((picture) => {
      const { history, edits } = picture;
      const { saved } = this.#states.get(picture);
      const hasUnsavedEdits = edits.length > 0 && edits !== saved?.edits;
      return picture.hasEditsUnderWay || hasUnsavedEdits || (isEdited(history) && history.steps !== saved?.history.steps);
    });
  }

  /** Resolves when all that was asked of the database so far is done. */
  settled() {
    return this.#queue;
  }

  /** Reads the list, once what earlier releases stored has been brought up to date. */
  async start() {
    await this.#enqueue(migrate).catch((error) => (this.problem = error));
    await this.relist();
  }

  relist() {
    return this.#enqueue(async () => {
      this.#entries = await listPictures().catch(() => this.#entries);
      this.emit("change");
    });
  }

  /** Resolves to the picture with that id, or to nothing if it is gone. */
  load(id) {
    return this.#enqueue(async () => {
      const saved = !this.#find(id) && (await loadPicture(id));
      if (saved) this.hold(new Picture(saved.history, saved.edits, id), saved);
      return this.#find(id);
    });
  }

  /** Resolves to what the current step of an entry's picture shows. */
  async coverOf(entry) {
    return this.#find(entry.id)?.step.picture ?? loadCover(entry);
  }

  /** Saves a picture from now on. */
  hold(picture, saved) {
    this.#held.add(picture);
    this.#states.set(picture, { saved, used: saved?.used ?? this.#now() });
    picture.on("change", () => {
      this.#save(picture);
      this.emit("change");
    });
    if (!saved) this.#save(picture).then(() => this.#trim());
  }

  markUsed(picture) {
    this.#states.get(picture).used = this.#now();
    this.#save(picture);
  }

  /** Deletes a picture with its history. It must not be the one that is shown. */
  async close(id) {
    const picture = this.#find(id);
    this.#held.delete(picture);
    this.#states.delete(picture);
    picture?.discard();
    await this.#enqueue(() => deletePicture(id)).catch(() => {});
    await this.#announce();
    this.saveAll();
  }

  /** Tries again to store whatever could not be. */
  saveAll() {
    for (const picture of this.#held) this.#save(picture);
  }

  #find(id) {
    return [...this.#held].find((picture) => picture.id === id);
  }

  /** The time, made to differ from call to call. */
  #now() {
    this.#lastUsed = Math.max(Date.now(), this.#lastUsed + 1);
    return this.#lastUsed;
  }

  #enqueue(work) {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }

  #announce() {
    tellOtherTabs("pictures");
    return this.relist();
  }

  #save(picture) {
    if (this.#states.has(picture)) this.#held.add(picture);
    const write = async () => {
      const state = this.#states.get(picture);
      if (!state || this.#isSaved(picture)) return;
      const { history, edits } = picture;
      const { used } = state;
      const { id, revision } = await savePicture(picture.id, { history, edits }, state.saved, used);
      if (id !== picture.id) notify(`Another tab has changed “${picture.step.source.name}”, so this one goes on in a copy.`);
      picture.id = id;
      state.saved = { history, edits, revision, used };
      if ([...this.#held].every((each) => this.#isSaved(each))) this.problem = null;
      this.#entries = await listPictures();
      tellOtherTabs("pictures");
    };
    return this.#enqueue(async () => {
      await write().catch((error) => (this.problem = error ?? new Error("The browser gave no reason.")));
      this.#release();
      this.emit("change");
    });
  }

  #isSaved(picture) {
    const { saved, used } = this.#states.get(picture);
    return picture.history === saved?.history && picture.edits === saved.edits && used === saved.used;
  }

  #release() {
    for (const picture of this.#held) {
      const isInUse = picture === session.picture || picture.busy || picture.edits.length > 0;
      if (!isInUse && this.#isSaved(picture)) this.#held.delete(picture);
    }
  }

  async #trim() {
    const unedited = this.#entries.filter((entry) => !entry.isEdited && !this.#find(entry.id));
    const surplus = unedited.toSorted((a, b) => b.used - a.used).slice(MOST_UNEDITED - 1);
    if (surplus.length === 0) return;
    await this.#enqueue(() => Promise.all(surplus.map((entry) => deletePicture(entry.id, entry)))).catch(() => {});
    await this.#announce();
  }
}

export const pictures = new Pictures();

let shown;

session.on("opened", (picture) => pictures.hold(picture));
session.on("step", () => {
  if (session.picture !== shown) pictures.markUsed(session.picture);
  shown = session.picture;
});
elsewhere.on("pictures", () => pictures.relist());
elsewhere.on("server", () => pictures.problem && pictures.saveAll());
