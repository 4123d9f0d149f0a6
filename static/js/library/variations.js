// The current picture with a dozen of the listed slots in turn. Each is the edit that a click on it makes, drawn on a
// small copy of the picture, on a crop of the chosen head, or on the whole picture where its objects are cut out.

import { pngUrl } from "../api/base64.js";
import { api } from "../api/client.js";
import {
  PromptError, changed, composeRequest, footingOf, hasPixelSlots, idsOf, inCrop, keepTrying, library, lookOf, modelOf, objectsOf, partOfTile,
  planPart, selection, session, workingCopy
} from "../state/index.js";
import { button, byId, element, listItem, onClick, setText, thumbnail } from "../ui/elements.js";
import { asPng, cropAround, decode, smallCopy } from "../ui/images.js";
import { panel } from "../ui/panel.js";
import { markIfInPrompt, withPartActions } from "./parts.js";

const DOZEN = 12;
// The server draws these as one batch, and the browser still has connections for an edit.
const AT_ONCE = 3;
const HEAD = { side: 384, zoom: 1 };

const list = byId("variations");
let start = 0;
let shownKey = null;
let controller;
/** {source, image, ids?, toCrop?, thickening?}: the latest copy of a source that variations are drawn on. */
let copy;

/** Where objects are listed, the one that they replace. With none, they are added. */
const variedObject = () => (library.isObject(library.concept) ? (selection.slot ?? objectsOf(session.step)[0]) : undefined);

/**
 * All that the variations depend on. Applying one changes none of the others, so which slot it replaces is left out.
 * How that slot is adjusted shows in its own variation.
 */
function currentKey() {
  const { source, prompt, brushed, seed, temperature, preserve } = session.step;
  const object = variedObject();
  const slots = prompt.flatMap((slot) => {
    const look = [lookOf(slot), slot.strokes];
    if (object ? slot === object : slot.concept === library.concept) {
      const place = (footingOf(slot) ?? slot.centre)?.map((at) => at.toFixed(2));
      const isPlain = !slot.id || source.outlines || JSON.stringify(look) === "[{},null]";
      return [place, isPlain ? undefined : look].filter(Boolean);
    }
    return [[slot.key, slot.id, slot.origin, slot.centre, slot.cut, slot.fill, slot.shadow, look]];
  });
  // Where objects are outlined, the seed chooses the fill, and a new background keeps the selection.
  const choices = source.outlines ? [seed, selection.key] : [temperature, temperature && seed, preserve];
  return JSON.stringify([source.id, object?.key, slots, brushed, choices, start]);
}

function itemOf(tile, image, index, replaces) {
  const label = `Variation ${start + index + 1}${tile.colour ? `, ${tile.colour}` : ""}`;
  const control = button({ class: "tile", "aria-label": label, "data-variation": tile.id }, thumbnail(pngUrl(image)));
  markIfInPrompt(control);
  return listItem(withPartActions(control, { ...partOfTile(tile), replaces }));
}

function showPlaceholders(length) {
  const items = Array.from({ length }, () => element("li", { class: "placeholder" }));
  // The keyboard stays in the panel.
  if (list.contains(document.activeElement)) byId("variations-tab").focus();
  list.replaceChildren(...items);
  return items;
}

async function headCropOf(source, signal) {
  const { box, centre } = source.people.find(({ chosen }) => chosen);
  const { canvas, toCrop } = cropAround(await decode(source.picture), box, HEAD);
  const image = asPng(canvas);
  const reply = await api.open({ model: modelOf({ source }).name, image, at: toCrop(centre) }, signal);
  const across = (toCrop([1, 0])[0] - toCrop([0, 0])[0]) * canvas.width;
  const thickening = (across * Math.max(1, source.height / source.width)) / HEAD.side;
  return { image, ids: idsOf(reply, source.ids.picture), toCrop, thickening };
}

async function copyToDrawOn(source, signal) {
  if (source.outlines) return workingCopy(source);
  if (copy?.source === source) return copy;
  copy = { source, ...(source.ids ? await headCropOf(source, signal) : { image: await smallCopy(source.picture) }) };
  return copy;
}

async function drawOne(recipe, signal) {
  const small = await copyToDrawOn(recipe.source, signal);
  const copyOf = (source) => (source === recipe.source ? small : workingCopy(source));
  const cropped = small.toCrop ? inCrop(recipe, small.toCrop, small.thickening) : recipe;
  return (await api.compose(composeRequest(cropped, copyOf), signal)).image;
}

function showCount({ length }, { total }) {
  const range = `${start + 1}–${start + length} of ${total.toLocaleString("en")}`;
  setText("variation-count", length > 0 ? range : "No slots match.");
  byId("more-variations").disabled = total <= DOZEN;
}

/** Each is shown as it comes, and none is asked for during an edit or while the tab is hidden. */
async function draw(signal) {
  signal.throwIfAborted();
  const { listing } = library;
  const { step } = session;
  const replaces = variedObject()?.key;
  const tiles = await listing.slice(start, start + DOZEN);
  signal.throwIfAborted();
  showCount(tiles, listing);
  const edits = tiles.map((tile) => planPart({ ...partOfTile(tile), replaces }).edit);
  const waiting = showPlaceholders(tiles.length).entries();
  const drawInTurn = async () => {
    for (const [index, placeholder] of waiting) {
      while (panel.view !== "variations") await panel.next("change");
      await session.settled();
      const image = await drawOne((await changed(step, edits[index], signal)).recipe, signal);
      placeholder.replaceWith(itemOf(tiles[index], image, index, replaces));
    }
  };
  await Promise.all(Array.from({ length: hasPixelSlots(step.source) ? 1 : AT_ONCE }, drawInTurn));
}

function update() {
  if (!library.listing || shownKey === currentKey()) return;
  // Those that are shown are no longer what a click would give.
  if (shownKey !== null) reset();
  if (panel.view !== "variations" || session.busy) return;
  shownKey = currentKey();
  controller = new AbortController();
  const { signal } = controller;
  keepTrying("Could not draw the variations", async () => {
    list.ariaBusy = true;
    try {
      await draw(signal);
    } catch (error) {
      if (signal.aborted) return;
      if (!error.unreachable) list.replaceChildren();
      if (!(error instanceof PromptError)) throw error;
      setText("variation-count", error.message);
    } finally {
      if (!signal.aborted) list.ariaBusy = false;
    }
  });
}

function reset() {
  shownKey = null;
  controller?.abort();
  showPlaceholders(DOZEN);
}

library.on("change", () => {
  start = 0;
  reset();
  update();
});
for (const emitter of [session, selection, panel]) emitter.on("change", update);
onClick("more-variations", () => {
  start = start + DOZEN < library.listing.total ? start + DOZEN : 0;
  update();
});
