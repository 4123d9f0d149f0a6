// Keeps the pictures' histories and the donor in the browser. Steps and sources are records of their own, so that an
// edit writes one new step and not the whole history. A donor whose pixels a step uses is one of those sources.
//
//   ["picture", P]    its entry: see `entryOf`, with the `format`, and a `revision` that changes with its steps
//   ["step", P, S]    a step, with ids in the place of its source and its donors
//   ["source", P, S]  a source
//
// The keys are lists because a tab that still runs an earlier release deletes every key with a slash that it does not know.

import { result, transact, under } from "./database.js";
import { current, isEdited } from "./history.js";
import { newId } from "./prompt.js";
import { sourcesOf, withSources } from "./steps.js";

const FORMAT = 3;
const DONOR = "donor";

/** What the list of pictures needs to know of one. `used` is when it was last shown. */
export function entryOf(id, history, used) {
  const { name, model } = current(history).source;
  return { id, name, model, steps: history.steps.map((step) => step.id), index: history.index, isEdited: isEdited(history), used };
}

/** Writes a history as a picture. Of the steps that are stored already, only those that `isAmended` are written again. */
export async function writePicture(store, { id, revision, used }, history, isAmended) {
  const sync = async (kind, records, isChanged, stored = (record) => record) => {
    const keys = (await result(store.getAllKeys(under(kind, id)))).map((key) => key[2]);
    for (const key of keys) if (!records.some((record) => record.id === key)) store.delete([kind, id, key]);
    for (const record of records) if (!keys.includes(record.id) || isChanged?.(record)) store.put(stored(record), [kind, id, record.id]);
  };
  const { steps } = history;
  await sync("step", steps, isAmended, (step) => withSources(step, (source) => source.id));
  await sync("source", [...new Set(steps.flatMap(sourcesOf))]);
  store.put({ format: FORMAT, revision, ...entryOf(id, history, used) }, ["picture", id]);
}

/**
 * `saved` is {history, revision}, as this tab last loaded or saved the picture, if it has. If another tab has changed
 * the steps since, they stay, and this tab's changes go into a copy. Resolves to the {id, revision} that were written.
 */
export function savePicture(id, history, saved, used) {
  return transact("readwrite", async (store) => {
    const entry = await result(store.get(["picture", id]));
    const isChanged = history.steps !== saved?.history.steps;
    const isBehind = entry && entry.revision !== saved?.revision;
    if (isBehind && !isChanged) return { id, revision: saved.revision };
    const written = { id: isBehind ? newId() : id, revision: isChanged ? newId() : saved.revision };
    await writePicture(store, { ...written, used }, history, (step) => !saved?.history.steps.includes(step));
    return written;
  });
}

/** The entries of the pictures that this editor can read. */
export async function listPictures() {
  const entries = await transact("readonly", (store) => result(store.getAll(under("picture"))));
  return entries.filter(({ format }) => format === FORMAT);
}

/** Resolves to {history, revision, used}, or to null if the picture is gone. */
export function loadPicture(id) {
  return transact("readonly", async (store) => {
    const entry = await result(store.get(["picture", id]));
    if (!entry) return null;
    const [steps, sources] = await Promise.all(["step", "source"].map((kind) => result(store.getAll(under(kind, id)))));
    const among = (records) => (wanted) => records.find((record) => record.id === wanted);
    const joined = entry.steps.map(among(steps)).map((step) => withSources(step, among(sources)));
    return { history: { steps: joined, index: entry.index }, revision: entry.revision, used: entry.used };
  });
}

/** What the current step of a picture shows, given its entry. */
export const loadCover = ({ id, steps, index }) =>
  transact("readonly", async (store) => (await result(store.get(["step", id, steps[index]])))?.picture);

/** With a `revision`, the picture is deleted only if no tab has changed it since. */
export function deletePicture(id, revision) {
  return transact("readwrite", async (store) => {
    if (revision && (await result(store.get(["picture", id])))?.revision !== revision) return;
    for (const kind of ["picture", "step", "source"]) store.delete(under(kind, id));
  });
}

/** Changes the saved sources of a model that has been renamed or altered. */
export function amendSavedSources(model, changes) {
  return transact("readwrite", async (store) => {
    for (const entry of await result(store.getAll(under("picture")))) {
      if (entry.model !== model) continue;
      store.put({ ...entry, model: changes.model ?? model }, ["picture", entry.id]);
      for (const source of await result(store.getAll(under("source", entry.id)))) {
        if (source.model === model) store.put({ ...source, ...changes }, ["source", entry.id, source.id]);
      }
    }
  });
}

/** A donor is kept as {name, image, at?} alone, with no vectors, and is read again by whichever model is in use. */
export function saveDonor(file) {
  return transact("readwrite", (store) => (file ? store.put({ format: FORMAT, ...file }, DONOR) : store.delete(DONOR)));
}

/** Its record is the same in every version so far. */
export async function loadDonor() {
  const saved = await transact("readonly", (store) => result(store.get(DONOR))).catch(() => null);
  return saved?.format <= FORMAT ? { name: saved.name, image: saved.image, at: saved.at } : null;
}
