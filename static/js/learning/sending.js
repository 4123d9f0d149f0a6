// Gathers the files of a folder, checks them against the limits, and sends them in batches. A file is {path, file}.

import { learningApi } from "../api/learning.js";
import { counted, inUnits } from "./wording.js";

const BATCH_FILES = 200;
const BATCH_BYTES = 32 * 2 ** 20;

const suffixOf = (path) => path.match(/\.[^./]*$/)?.[0].toLowerCase();
const isHidden = (name) => name.startsWith(".") || name === "__MACOSX";
const sizeOf = (files) => files.reduce((sum, { file }) => sum + file.size, 0);

export const isZip = (name) => suffixOf(name) === ".zip";

/** The files of a file input. */
export const chosenFiles = (input) =>
  [...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })).filter(({ path }) => !path.split("/").some(isHidden));

const isPictureIn = (suffixes) => ({ path }) => suffixes.includes(suffixOf(path));

/** Refuses too many files, or too many pictures, by their paths alone. */
function checkCounts(files, { limits, suffixes }) {
  const pictures = files.filter(isPictureIn(suffixes)).length;
  if (files.length > limits.files) throw new Error(`That is more than ${counted(limits.files, "file")}, which is the limit.`);
  if (pictures > limits.pictures) throw new Error(`That is ${counted(pictures, "picture")}, and the limit is ${limits.pictures.toLocaleString("en")}.`);
}

/** The files of a drop, given each as a FileSystemEntry or a File. Opening one is slow, so they are counted first. */
export async function droppedFiles(dropped, options, signal) {
  const found = [];
  async function visit(entry) {
    signal.throwIfAborted();
    if (isHidden(entry.name)) return;
    if (entry.isDirectory) {
      // A reader gives a hundred entries at a time, and then none.
      const reader = entry.createReader();
      for (let some; (some = await new Promise((...settle) => reader.readEntries(...settle))).length > 0; ) await Promise.all(some.map(visit));
    } else if (found.push({ path: entry.fullPath?.slice(1) ?? entry.name, entry }) > options.limits.files) {
      checkCounts(found, options);
    }
  }
  await Promise.all(dropped.map(visit));
  checkCounts(found, options);
  // One that cannot be opened, such as a broken link, is sent empty and so is listed as skipped.
  const open = (entry) => (entry instanceof File ? entry : new Promise((...settle) => entry.file(...settle)).catch(() => new Blob()));
  return Promise.all(found.map(async ({ path, entry }) => ({ path, file: await open(entry) })));
}

/** Refuses what the server would, before a byte is sent. Other files than pictures and zips are sent as names alone. */
function checked(files, options) {
  const { limits, suffixes } = options;
  const isPicture = isPictureIn(suffixes);
  if (files.length === 0) throw new Error("There are no files in that.");
  checkCounts(files, options);
  const size = sizeOf(files.filter(isPicture));
  const large = files.find((sent) => (isPicture(sent) || isZip(sent.path)) && sent.file.size > limits.request_bytes);
  if (large) throw new Error(`“${large.path}” is larger than ${inUnits(limits.request_bytes)}, which is the limit for one file.`);
  if (size > limits.unpacked_bytes) throw new Error(`Those pictures take ${inUnits(size)}, and the limit is ${inUnits(limits.unpacked_bytes)}.`);
  return files.map((sent) => (isPicture(sent) || isZip(sent.path) ? sent : { ...sent, file: new Blob() }));
}

function batchesOf(files) {
  const batches = [];
  for (const sent of files) {
    const last = batches.at(-1);
    if (last?.length < BATCH_FILES && sizeOf([...last, sent]) <= BATCH_BYTES) last.push(sent);
    else batches.push([sent]);
  }
  return batches;
}

/** The name of the one folder or zip that the files came in, if they did. */
function nameOf(files) {
  const tops = new Set(files.map(({ path }) => path.split("/")[0]));
  return (tops.size === 1 && [...tops][0].replace(/\.zip$/i, "").slice(0, 100)) || "pictures";
}

/** Resolves to the upload. `onProgress` is given the bytes sent and their total. A failure leaves nothing on the server. */
export async function sendFiles(files, options, signal, onProgress) {
  const sending = checked(files, options);
  const total = sizeOf(sending);
  let upload = await learningApi.createUpload(nameOf(files), signal);
  let sent = 0;
  try {
    for (const batch of batchesOf(sending)) {
      onProgress(sent, total);
      upload = await learningApi.addFiles(upload.id, batch, signal);
      sent += sizeOf(batch);
    }
  } catch (error) {
    learningApi.deleteUpload(upload.id).catch(() => {});
    throw error;
  }
  return upload;
}
