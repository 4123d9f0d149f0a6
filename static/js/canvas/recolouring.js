// The menu of colours for the current part. Pointing at one previews it.

import { applyPlan, currentSlot, planRecolour } from "../state/index.js";
import { button, byId, fill, isHover, onClick } from "../ui/elements.js";
import { anchorMenu } from "../ui/menus.js";
import * as preview from "./preview.js";

const COLOURS = {
  Black: "#2b2827", Brown: "#6b4630", Auburn: "#7c3520", Ginger: "#b45f2b", Blond: "#d6b996", Grey: "#929598",
  White: "#f0eeea", Red: "#c4261d", Orange: "#f0872e", Yellow: "#f2cf3f", Green: "#3c9a5f", Blue: "#3c74d0",
  Purple: "#8050c0", Pink: "#f08cb0",
};

const menu = byId("recolour-menu");
const well = byId("own-choice");
let previewed = null;

const recolour = (colour) => currentSlot() && applyPlan(planRecolour(currentSlot(), colour));

function swatch(slot, [name, colour]) {
  const { change } = planRecolour(slot, colour);
  return button({
    class: "swatch",
    style: `--swatch: ${colour}`,
    title: name,
    "aria-label": name,
    "aria-pressed": colour === slot.colour,
    onclick: () => {
      recolour(colour);
      preview.markApplied(change);
    },
    onpointermove: (event) => isHover(event) && preview.show((previewed = change)),
    onpointerleave: () => preview.hide(change),
  });
}

anchorMenu(menu, byId("recolour"));
menu.addEventListener("beforetoggle", (event) => {
  const slot = currentSlot();
  if (event.newState !== "open") return previewed && preview.hide(previewed);
  if (!slot) return event.preventDefault();
  fill("recolour-swatches", Object.entries(COLOURS).map((entry) => swatch(slot, entry)));
  well.value = /^#[0-9a-f]{6}$/.test(slot.colour) ? slot.colour : well.defaultValue;
  byId("own-colour").disabled = !slot.colour;
});
well.onchange = () => recolour(well.value);
onClick("own-colour", () => recolour(undefined));
