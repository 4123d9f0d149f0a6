// The current picture with a dozen of the listed slots in turn.

import { api } from "../api/client.js";
import { closeUpWith } from "./closeups.js";
import { byId, element, refill, thumbnail } from "../ui/elements.js";
import { attempt } from "../ui/notices.js";
import { objectsOf } from "../state/objects.js";
import { pngUrl, smallCopy } from "../ui/images.js";
import { partOfTile } from "../state/prompt.js";
import { regionsOf } from "../canvas/regions.js";

const DOZEN = 12;

export function mountVariations({ session, shelf, selection }, parts, panel) {
  const list = byId("variations");
  let start = 0;
  let shown = null;
  let controller = null;

  /** Where objects are listed, the one that they replace. With none, they are added. */
  const varied = () => (shelf.isObject(shelf.concept) ? (selection.slot ?? objectsOf(session.step)[0]) : undefined);

  /** Trying one variation on changes none of the others, so what it replaces is left out. */
  function subject() {
    const { source, prompt, seed, temperature } = session.step;
    const object = varied();
    const others = prompt.map((slot) => {
      if (object ? slot === object : slot.concept === shelf.concept) return slot.centre?.map((at) => at.toFixed(2));
      return [slot.key, slot.id, slot.origin, slot.centre];
    });
    return JSON.stringify([source.id, object?.key, others.filter(Boolean), temperature, temperature && seed, start]);
  }

  function markWorn() {
    for (const button of list.querySelectorAll("button")) {
      button.setAttribute("aria-current", session.step.prompt.some((slot) => slot.id === button.dataset.variation));
    }
  }

  function itemOf(tile, image, index, replaces) {
    const label = [`Variation ${index + 1}`, tile.colour].filter(Boolean).join(", ");
    const attributes = { type: "button", class: "tile", "aria-label": label, "data-variation": tile.id };
    const button = element("button", attributes, thumbnail(pngUrl(image)));
    return element("li", {}, parts.offer(button, { ...partOfTile(tile), replaces }));
  }

  async function drawTogether(tiles, step, object, signal) {
    const { concept } = shelf;
    const { source, picture, prompt, seed, temperature } = step;
    const request = {
      model: source.model,
      image: await smallCopy(picture),
      target: object ? { at: (await regionsOf(step)).inside(prompt.indexOf(object)) } : { concept },
      replacements: tiles.map(({ id }) => ({ id })),
      seed,
      temperature,
    };
    const { images } = tiles.length > 0 ? await api.variations(request, signal) : { images: [] };
    if (signal.aborted) return;
    refill(list, images.map((image, index) => itemOf(tiles[index], image, start + index, object?.key)));
    markWorn();
  }

  /** Each is shown as it comes, and none is asked for during an edit or out of sight. */
  async function drawInTurn(tiles, step, signal) {
    const items = placeholders().slice(0, tiles.length);
    list.replaceChildren(...items);
    for (const [index, tile] of tiles.entries()) {
      while (panel.view !== "variations") await new Promise((wake) => panel.addEventListener("change", wake, { once: true }));
      await session.settled();
      items[index].replaceWith(itemOf(tile, await closeUpWith(step, tile, signal), start + index));
      markWorn();
    }
  }

  function count(tiles, { total }) {
    byId("variation-count").textContent =
      tiles.length > 0 ? `${start + 1}–${start + tiles.length} of ${total.toLocaleString("en")}` : "No slots match.";
    byId("more-variations").disabled = total <= DOZEN;
  }

  async function draw(signal) {
    const [{ listing }, { step }, object] = [shelf, session, varied()];
    const tiles = await listing.slice(start, start + DOZEN);
    if (signal.aborted) return;
    // A photograph's take a while, and the next dozen need not wait for them.
    if (step.source.ids) count(tiles, listing);
    await (step.source.ids ? drawInTurn(tiles, step, signal) : drawTogether(tiles, step, object, signal));
    if (!signal.aborted) count(tiles, listing);
  }

  function update() {
    if (panel.view !== "variations" || session.busy || !shelf.listing || shown === subject()) return;
    shown = subject();
    controller?.abort();
    controller = new AbortController();
    const { signal } = controller;
    attempt("Could not draw the variations", async () => {
      list.setAttribute("aria-busy", true);
      try {
        await draw(signal);
      } catch (error) {
        if (!signal.aborted) list.replaceChildren();
        throw error;
      } finally {
        if (!signal.aborted) list.setAttribute("aria-busy", false);
      }
    });
  }

  const placeholders = () => Array.from({ length: DOZEN }, () => element("li", { class: "placeholder" }));
  shelf.addEventListener("change", () => {
    start = 0;
    shown = null;
    controller?.abort();
    list.replaceChildren(...placeholders());
    update();
  });
  session.addEventListener("step", markWorn);
  session.addEventListener("change", update);
  selection.addEventListener("change", update);
  panel.addEventListener("change", update);
  byId("more-variations").addEventListener("click", () => {
    start = start + DOZEN < shelf.listing.total ? start + DOZEN : 0;
    update();
  });
}
