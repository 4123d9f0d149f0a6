// The current picture with a dozen of the listed slots in turn. A photograph's variations are each the edit itself,
// drawn on a small crop of the chosen head, or on the whole picture where its objects are cut out.

import { pngUrl } from "../api/base64.js";
import { api } from "../api/client.js";
import { regionsOf } from "../canvas/regions.js";
import {
  attempt, composeRequest, footingOf, hasPixelSlots, idsOf, inCrop, library, lookOf, objectsOf, partOfTile, planPart,
  selection, session, workingCopy
} from "../state/index.js";
import { button, byId, element, listItem, onClick, refill, setText, thumbnail } from "../ui/elements.js";
import { asPng, cropAround, decode, smallCopy } from "../ui/images.js";
import { panel } from "../ui/panel.js";
import { markIfInPrompt, withPartActions } from "./parts.js";

const DOZEN = 12;
const HEAD = { side: 384, zoom: 1 };

const list = byId("variations");
let start = 0;
let shownKey = null;
let controller;
/** {source, image, ids, toCrop, thickening}: the latest crop of a head, as the server has read it. */
let headCrop;

/** Where objects are listed, the one that they replace. With none, they are added. */
const variedObject = () => (library.isObject(library.concept) ? (selection.slot ?? objectsOf(session.step)[0]) : undefined);

/** All that the variations depend on. Applying one changes none of the others, so what it replaces is left out. */
function currentKey() {
  const { source, prompt, brushed, seed, temperature } = session.step;
  const object = variedObject();
  const others = prompt.map((slot) => {
    if (object ? slot === object : slot.concept === library.concept) return (footingOf(slot) ?? slot.centre)?.map((at) => at.toFixed(2));
    return [slot.key, slot.id, slot.origin, slot.centre, slot.cut, lookOf(slot), slot.strokes];
  });
  return JSON.stringify([source.id, object?.key, others.filter(Boolean), brushed, temperature, temperature && seed, start]);
}

function itemOf(tile, image, index, replaces) {
  const label = `Variation ${start + index + 1}${tile.colour ? `, ${tile.colour}` : ""}`;
  const control = button({ class: "tile", "aria-label": label, "data-variation": tile.id }, thumbnail(pngUrl(image)));
  markIfInPrompt(control);
  return listItem(withPartActions(control, { ...partOfTile(tile), replaces }));
}

function showPlaceholders(length) {
  const items = Array.from({ length }, () => element("li", { class: "placeholder" }));
  list.replaceChildren(...items);
  return items;
}

async function drawTogether(tiles, step, object, signal) {
  const { concept } = library;
  const { source, picture, prompt, seed, temperature } = step;
  const request = {
    model: source.model,
    image: await smallCopy(picture),
    target: object ? { at: (await regionsOf(step)).inside(prompt.indexOf(object)) } : { concept },
    replacements: tiles.map(({ id }) => ({ id })),
    seed,
    temperature,
  };
  const images = tiles.length > 0 ? (await api.variations(request, signal)).images : [];
  if (!signal.aborted) refill("variations", images.map((image, index) => itemOf(tiles[index], image, index, object?.key)));
}

async function headCropOf(source, signal) {
  if (headCrop?.source === source) return headCrop;
  const { box, centre } = source.people.find(({ chosen }) => chosen);
  const { canvas, toCrop } = cropAround(await decode(source.picture), box, HEAD);
  const image = asPng(canvas);
  const reply = await api.open({ model: source.model, image, at: toCrop(centre) }, signal);
  const across = (toCrop([1, 0])[0] - toCrop([0, 0])[0]) * canvas.width;
  const thickening = (across * Math.max(1, source.height / source.width)) / HEAD.side;
  headCrop = { source, image, ids: idsOf(reply, source.ids.picture), toCrop, thickening };
  return headCrop;
}

/** Each is shown as it comes, and none is asked for during an edit or while the tab is hidden. */
async function drawInTurn(tiles, step, object, signal) {
  for (const [index, placeholder] of showPlaceholders(tiles.length).entries()) {
    while (panel.view !== "variations") await panel.next("change");
    await session.settled();
    const crop = step.source.outlines ? workingCopy(step.source) : await headCropOf(step.source, signal);
    const copyOf = (source) => (source === step.source ? crop : workingCopy(source));
    const recipe = planPart({ ...partOfTile(tiles[index]), replaces: object?.key }).change(step);
    const cropped = crop.toCrop ? inCrop(recipe, crop.toCrop, crop.thickening) : recipe;
    const { image } = await api.compose(composeRequest(cropped, copyOf), signal);
    placeholder.replaceWith(itemOf(tiles[index], image, index, object?.key));
  }
}

function showCount({ length }, { total }) {
  const range = `${start + 1}–${start + length} of ${total.toLocaleString("en")}`;
  setText("variation-count", length > 0 ? range : "No slots match.");
  byId("more-variations").disabled = total <= DOZEN;
}

async function draw(signal) {
  const { listing } = library;
  const { step } = session;
  const object = variedObject();
  const tiles = await listing.slice(start, start + DOZEN);
  if (signal.aborted) return;
  if (hasPixelSlots(step.source)) {
    // A photograph's take a while, and the next dozen need not wait for them.
    showCount(tiles, listing);
    return drawInTurn(tiles, step, object, signal);
  }
  await drawTogether(tiles, step, object, signal);
  if (!signal.aborted) showCount(tiles, listing);
}

function update() {
  if (panel.view !== "variations" || session.busy || !library.listing || shownKey === currentKey()) return;
  shownKey = currentKey();
  controller?.abort();
  controller = new AbortController();
  const { signal } = controller;
  attempt("Could not draw the variations", async () => {
    list.ariaBusy = true;
    try {
      await draw(signal);
    } catch (error) {
      if (!signal.aborted) list.replaceChildren();
      throw error;
    } finally {
      if (!signal.aborted) list.ariaBusy = false;
    }
  });
}

library.on("change", () => {
  start = 0;
  shownKey = null;
  controller?.abort();
  showPlaceholders(DOZEN);
  update();
});
for (const emitter of [session, selection, panel]) emitter.on("change", update);
onClick("more-variations", () => {
  start = start + DOZEN < library.listing.total ? start + DOZEN : 0;
  update();
});
