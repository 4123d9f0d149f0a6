// Keeps the pictures' histories and the donor in the browser. Steps and sources are records of their own, so that an
// edit writes one new step and not the whole history. A donor whose pixels a step uses is one of those sources.
//
//   ["picture", P]    its entry: see `entryOf`, with the `format`, and a `revision` that changes with its steps
//   ["step", P, S]    a step, with ids in the place of its source and its donors
//   ["source", P, S]  a source
//   ["edit", P, E]    a pending edit
//
// What is stored of a picture is its work: {history, edits}. Version 3 had no edits, no ids or revisions of models and
// no files of kept slots. It is read as it is, and migration.js adds what it can.
//
// The keys are lists because a tab that still runs an earlier release deletes every key with a slash that it does not know.

import { transact } from "./database.js";
import { current, isEdited } from "./history.js";
import { newId } from "./prompt.js";
import { sourcesOf, withSources } from "./steps.js";

const FORMAT = 4;
const READABLE = [3, FORMAT];
const DONOR = "donor";

const idsOf = (records) => records.map(({ id }) => id);

/** What the list of pictures needs to know of one. `used` is when it was last shown. */
export function entryOf(id, { history, edits }, used) {
  const { name, model, modelId, fingerprint } = current(history).source;
  const contents = { steps: idsOf(history.steps), index: history.index, edits: idsOf(edits) };
  return { id, name, model, modelId, fingerprint, ...contents, isEdited: isEdited(history) || edits.length > 0, used };
}

const recordsOf = ({ history: { steps }, edits }) => ({ step: steps, source: [...new Set(steps.flatMap(sourcesOf))], edit: edits });

/** Writes a picture's work. What it shares with the work that was `saved` before is not written again. */
export async function writePicture(store, { id, revision, used }, work, saved) {
  const unchanged = new Set(saved && Object.values(recordsOf(saved)).flat());
  for (const [kind, records] of Object.entries(recordsOf(work))) {
    const stored = (await store.keys(kind, id)).map((key) => key[2]);
    for (const key of stored) if (!idsOf(records).includes(key)) store.delete([kind, id, key]);
    for (const record of records) {
      if (stored.includes(record.id) && unchanged.has(record)) continue;
      store.put([kind, id, record.id], kind === "step" ? withSources(record, (source) => source.id) : record);
    }
  }
  store.put(["picture", id], { format: FORMAT, revision, ...entryOf(id, work, used) });
}

/** Whether a stored entry has other steps or edits than the work that was `saved`. */
const isAhead = (entry, saved) => entry.revision !== saved?.revision || String(entry.edits ?? []) !== String(idsOf(saved.edits));

/**
 * `saved` is the work and its `revision`, as this tab last loaded or saved the picture, if it has. If another tab has
 * changed it since, that stays, and this tab's changes go into a copy. Resolves to the {id, revision} that were written.
 */
export function savePicture(id, work, saved, used) {
  return transact("readwrite", async (store) => {
    const entry = await store.get(["picture", id]);
    const hasOtherSteps = work.history.steps !== saved?.history.steps;
    const hasNewEdits = work.edits.some((edit) => !saved?.edits.includes(edit));
    const isBehind = entry && isAhead(entry, saved);
    if (isBehind && !hasOtherSteps && !hasNewEdits) return { id, revision: saved.revision };
    const written = { id: isBehind ? newId() : id, revision: hasOtherSteps ? newId() : saved.revision };
    await writePicture(store, { ...written, used }, work, saved);
    return written;
  });
}

/** Replaces the work that was loaded as `saved` with another form of the same, unless a tab has changed it since. */
export function rewritePicture(id, work, saved) {
  return transact("readwrite", async (store) => {
    const entry = await store.get(["picture", id]);
    if (entry && !isAhead(entry, saved)) await writePicture(store, entry, work, saved);
  });
}

const recordsUnder = async (store, ...items) => Promise.all((await store.keys(...items)).map(store.get));

/** The entries of the pictures that this editor can read. */
export async function listPictures() {
  const entries = await transact("readonly", (store) => recordsUnder(store, "picture"));
  return entries.filter(({ format }) => READABLE.includes(format)).map((entry) => ({ edits: [], ...entry }));
}

/** Resolves to {history, edits, revision, used}, or to null if the picture is gone. */
export function loadPicture(id) {
  return transact("readonly", async (store) => {
    const entry = await store.get(["picture", id]);
    if (!entry) return null;
    const [steps, sources, edits] = await Promise.all(["step", "source", "edit"].map((kind) => recordsUnder(store, kind, id)));
    const among = (records) => (wanted) => records.find((record) => record.id === wanted);
    const history = { steps: entry.steps.map(among(steps)).map((step) => withSources(step, among(sources))), index: entry.index };
    return { history, edits: entry.edits?.map(among(edits)) ?? [], revision: entry.revision, used: entry.used };
  });
}

/** What the current step of a picture shows, given its entry. */
export const loadCover = ({ id, steps, index }) =>
  transact("readonly", async (store) => (await store.get(["step", id, steps[index]]))?.picture);

/** With the entry that it was `listed` with, the picture is deleted only if no tab has changed it since. */
export function deletePicture(id, listed) {
  return transact("readwrite", async (store) => {
    const entry = await store.get(["picture", id]);
    if (listed && (entry?.revision !== listed.revision || entry.isEdited)) return;
    for (const kind of ["picture", "step", "source", "edit"]) (await store.keys(kind, id)).forEach(store.delete);
  });
}

/** A donor is kept as {name, image, at?} alone, with no vectors, and is read again by whichever model is in use. */
export function saveDonor(file) {
  return transact("readwrite", (store) => (file ? store.put(DONOR, { format: FORMAT, ...file }) : store.delete(DONOR)));
}

/** Its record is the same in every version so far. */
export async function loadDonor() {
  const saved = await transact("readonly", (store) => store.get(DONOR)).catch(() => null);
  return saved?.format <= FORMAT ? { name: saved.name, image: saved.image, at: saved.at } : null;
}
