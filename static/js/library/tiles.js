// The library's tiles.

import { api } from "../api/client.js";
import { attempt, can, isShared, keepTrying, library, notify, partOfTile, stars } from "../state/index.js";
import { confirmed } from "../ui/dialogs.js";
import { button, byId, fill, iconButton, isReadOnly, listItem, setShown, setText, withCode } from "../ui/elements.js";
import { libraryName } from "../ui/sharing.js";
import * as grid from "./grid.js";
import { markIfInPrompt, withPartActions } from "./parts.js";
import { imageOf } from "./try-on.js";

function summary({ listing: { total, head }, cell, colour, tagged, similarTo }) {
  const words = [total.toLocaleString("en"), ...tagged, colour, total === 1 ? "slot" : "slots", cell && "from this part of the picture"];
  const slots = words.filter(Boolean).join(" ");
  if (similarTo) return `${slots}, most similar first`;
  return head && total > 1 ? `${slots}, best fit first` : slots;
}

async function discard(id) {
  if (!(await confirmed("Delete this slot?", `It leaves ${libraryName()}. Pictures that use it keep it.`, "Delete"))) return;
  attempt("Could not delete the slot", async () => {
    await api.discard(library.model.name, id);
    await library.reload();
    library.relist();
    notify(`Deleted from ${libraryName()}.`);
  });
}

const markStar = (star) => (star.ariaPressed = stars.has(library.provider.id, star.dataset.star));

/** The tile stays where it is, and comes first in the next list. */
function starOf(tile, name) {
  const { id } = library.provider;
  const onclick = () => attempt("Could not change the star", () => stars.set(id, tile, !stars.has(id, tile.id)));
  const star = iconButton("star", `Star ${name}`, { "data-star": tile.id, onclick });
  markStar(star);
  return star;
}

function cellOf(tile, index) {
  const { id, concept, colour, tags, kept } = tile;
  const name = `${library.label(concept)} ${index + 1}`;
  const isDeletable = kept && !isReadOnly;
  const attributes = {
    class: "tile",
    "aria-label": [name, colour, ...tags, kept && (isShared ? "kept on this server" : "kept by you")].filter(Boolean).join(", "),
    "data-slot-id": id,
    "data-concept": concept,
    onkeydown: (event) => {
      if (!isDeletable || event.key !== "Delete") return;
      event.preventDefault();
      discard(id);
    },
  };
  const control = withPartActions(button(attributes, imageOf(tile)), partOfTile(tile));
  markIfInPrompt(control);
  const bin = isDeletable && iconButton("bin", `Delete ${name} from the library`, { onclick: () => discard(id) });
  return listItem(control, kept ? bin : library.hasStyles && starOf(tile, name));
}

library.on("change", () => {
  const { listing } = library;
  const load = (start, end, then) =>
    keepTrying("Could not load the library", async () => {
      if (listing === library.listing) await listing.slice(start, end);
      if (listing === library.listing) then();
    });
  const source = {
    cell: (index) => listing.at(index) && cellOf(listing.at(index), index),
    // A library that has shrunk meanwhile never fills its last cells, so the grid is updated only if a tile came.
    need(start, end) {
      const before = listing.known(start, end).length;
      load(start, end, () => listing.known(start, end).length > before && grid.update());
    },
  };
  // The user may be reaching for a tile, so the old ones stay until a refresh has arrived.
  if (!listing?.isRefresh) grid.reset(0, source);
  setShown("no-tiles", false);
  setShown("empty-library", false);
  if (!listing) return;
  load(0, 1, () => {
    grid.reset(listing.total, source);
    setText("tile-count", summary(library));
    const takesUploads = can(library.model, "keep_pixels") && !isReadOnly && !(library.colour || library.tagged.length || library.similarTo);
    setShown(takesUploads ? "empty-library" : "no-tiles", listing.total === 0);
  });
});

stars.on("change", () => byId("tiles").querySelectorAll("[data-star]").forEach(markStar));
library.on("concepts", () => fill("library-notice", withCode(library.info.notice ?? "")));
