// Shortens the way through the page for the keyboard: Tab stops once at a group of like buttons, within which the
// arrows move, and the page's first stop leads to the library.

import { byId, hasModifier, listen, onClick } from "./elements.js";
import { panel } from "./panel.js";

const WAYS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

function stopOnce(group) {
  const buttons = () => [...group.querySelectorAll("button")];
  const mark = () => {
    const all = buttons();
    const stop = all.find((each) => each === document.activeElement) ?? group.querySelector("[aria-pressed=true], [aria-current=true]") ?? all[0];
    for (const each of all) each.tabIndex = each === stop ? 0 : -1;
  };
  const keydown = (event) => {
    const all = buttons();
    const to = { Home: 0, End: -1 }[event.key] ?? all.indexOf(event.target) + WAYS[event.key];
    if (Number.isNaN(to) || hasModifier(event)) return;
    event.preventDefault();
    all.at(to % all.length).focus();
  };
  listen(group, { keydown, focusin: mark });
  new MutationObserver(mark).observe(group, { childList: true, subtree: true, attributeFilter: ["aria-pressed", "aria-current"] });
}

document.querySelectorAll("[data-one-stop]").forEach(stopOnce);

onClick("skip-to-library", () => {
  panel.show("library");
  (byId("tiles").querySelector(".tile[tabindex='0']") ?? byId("library-tab")).focus();
});
