// The library's tiles.

import { api } from "../api/client.js";
import { confirmed } from "../ui/dialogs.js";
import { byId, element, iconButton, thumbnail, withCode } from "../ui/elements.js";
import { Grid } from "./grid.js";
import { attempt, notify } from "../ui/notices.js";
import { partOfTile } from "../state/prompt.js";
import { Thumbnails } from "./thumbnails.js";

function summary({ listing: { total }, cell, colour, similarTo, suited }) {
  const slots = `${total.toLocaleString("en")} ${colour ? `${colour} ` : ""}slot${total === 1 ? "" : "s"}${cell ? " from this part of the picture" : ""}`;
  if (similarTo) return `${slots}, most similar first`;
  return suited && total > 1 ? `${slots}, best fit first` : slots;
}

export function mountLibrary(session, shelf, parts) {
  const viewport = byId("tiles");
  const grid = new Grid(viewport);
  const thumbnails = new Thumbnails(session);

  async function discard(tile) {
    if (!(await confirmed("Delete this slot?", "It leaves your library. Pictures that use it keep it.", "Delete"))) return;
    await attempt("Could not delete the slot", async () => {
      await api.discard(shelf.model, tile.id);
      await shelf.reload();
      shelf.filter(shelf.colours.some(({ name }) => name === shelf.colour) ? {} : { colour: null });
      notify("Deleted from your library.");
    });
  }

  function markWorn(button) {
    button.setAttribute("aria-current", session.step.prompt.some((slot) => slot.id === button.dataset.slotId));
  }

  function cellOf(tile, index) {
    const image = thumbnail();
    thumbnails.load(image, tile.thumbnail);
    const name = [`${shelf.label(tile.concept)} ${index + 1}`, tile.colour, tile.kept && "kept by you"];
    const attributes = {
      type: "button",
      class: "tile",
      "aria-label": name.filter(Boolean).join(", "),
      "data-slot-id": tile.id,
      "data-concept": tile.concept,
      onkeydown: (event) => {
        if (!tile.kept || event.key !== "Delete") return;
        event.preventDefault();
        discard(tile);
      },
    };
    const button = parts.offer(element("button", attributes, image), partOfTile(tile));
    markWorn(button);
    const bin = tile.kept && iconButton("bin", `Delete ${name[0]} from the library`, { onclick: () => discard(tile) });
    return element("li", {}, button, bin);
  }

  function render() {
    const { listing } = shelf;
    const load = (start, end, then) =>
      attempt("Could not load the library", async () => {
        await listing.slice(start, end);
        if (listing === shelf.listing) then();
      });
    const source = {
      cell: (index) => (listing.at(index) ? cellOf(listing.at(index), index) : null),
      // A library that has shrunk meanwhile never fills its last cells, so only progress asks again.
      need(start, end) {
        const absent = [];
        for (let index = start; index < end; index++) if (!listing.at(index)) absent.push(index);
        load(start, end, () => absent.some((index) => listing.at(index)) && grid.update());
      },
    };
    grid.reset(0, source);
    byId("no-tiles").hidden = byId("empty-library").hidden = true;
    if (!listing) return;
    load(0, 1, () => {
      grid.reset(listing.total, source);
      byId("tile-count").textContent = summary(shelf);
      const bare = shelf.info.keeps_pixels && !shelf.colour && !shelf.similarTo;
      byId(bare ? "empty-library" : "no-tiles").hidden = listing.total > 0;
    });
  }

  shelf.addEventListener("change", render);
  shelf.addEventListener("concepts", () => byId("library-notice").replaceChildren(...withCode(shelf.notice ?? "")));
  session.addEventListener("step", () => viewport.querySelectorAll(".tile").forEach(markWorn));
}
