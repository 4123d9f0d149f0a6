// Shows each hairstyle's tile on the chosen head, in the place of the person that it comes from. The server draws a few
// at a time, and only while the user is waiting for nothing else.

import { pngUrl } from "../api/base64.js";
import { api } from "../api/client.js";
import { connection } from "../api/connection.js";
import { previews } from "../canvas/preview.js";
import { library, session } from "../state/index.js";
import { drags, isDragging } from "../ui/drag.js";
import { thumbnail } from "../ui/elements.js";
import { panel } from "../ui/panel.js";
import { queuedThumbnail } from "./thumbnails.js";

const SIDE = 192;
const AT_ONCE = 4;
const CACHED = 300;
const BUSY = [429, 503];
const RETRY_MS = 2000;

/** By `keyOf`, a drawing's address, the oldest first. */
const cache = new Map();
/** {key, id, image, isAlone?}: the tiles that still show their own person. */
let waiting = [];
/** That of the request under way. */
let controller = null;

const keyOf = (id) => `${library.model.revision}/${library.listing.head.id}/${id}`;

const mustWait = () => session.busy || session.pendingModel || previews.isDrawing || isDragging() || panel.view !== "library";

function drawing(url) {
  const image = thumbnail(url);
  image.className = "tried-on";
  return image;
}

/** A tile's image. The caller must put it on the page at once. */
export function imageOf({ id, tags, thumbnail: url }) {
  // Only the hair of photographs has tags, and only that can be drawn quickly.
  if (tags.length === 0 || !library.listing.head) return queuedThumbnail(url);
  const key = keyOf(id);
  if (cache.has(key)) return drawing(cache.get(key));
  const image = queuedThumbnail(url);
  waiting.push({ key, id, image });
  queueMicrotask(drawNext);
  return image;
}

async function draw(tiles, signal) {
  const { model, listing: { head } } = library;
  const target = { concept: "hair", at: await head.point() };
  const replacements = tiles.map(({ id }) => ({ id }));
  const body = { model: model.name, image: head.image, target, replacements, preview: SIDE, echo_images: false };
  const { images } = await api.variations(body, signal);
  tiles.forEach(({ key }, index) => cache.set(key, pngUrl(images[index])));
  for (const key of [...cache.keys()].slice(0, -CACHED)) cache.delete(key);
  for (const { key, image } of waiting) if (cache.has(key)) image.replaceWith(drawing(cache.get(key)));
}

async function drawNext() {
  // What has been scrolled past is never asked for.
  waiting = waiting.filter(({ image }) => image.isConnected);
  if (session.busy) controller?.abort();
  if (controller || mustWait() || waiting.length === 0) return;
  const tiles = waiting.slice(0, waiting[0].isAlone ? 1 : AT_ONCE);
  controller = new AbortController();
  const { signal } = controller;
  const error = await draw(tiles, signal).catch((failure) => failure);
  controller = null;
  if (error?.unreachable) return;
  if (BUSY.includes(error?.status)) return setTimeout(drawNext, RETRY_MS);
  // A failure is not worth a message: the tile keeps its own person, and an edit will say what is wrong.
  if (error && !signal.aborted) {
    // One refused tile must not take its neighbours with it.
    for (const tile of tiles) tile.isAlone = true;
    if (tiles.length === 1) waiting = waiting.filter((tile) => tile !== tiles[0]);
  }
  drawNext();
}

for (const emitter of [session, panel, previews]) emitter.on("change", drawNext);
drags.on("start end", drawNext);
connection.addEventListener("back", drawNext);
