// The side panel's tabs, which switch between the library, the variations and the donor.

import { Emitter, isPerson, library, selection } from "../state/index.js";
import { listen, setShown } from "./elements.js";

const tabs = [...document.querySelectorAll("#panel [role=tab]")];

/** Emits "change". */
class Panel extends Emitter {
  view = "library";
  /** The key of the slot whose concept was last opened. "Similar" starts from it. */
  browsedKey;

  show(view) {
    this.view = view;
    for (const tab of tabs) {
      const selected = tab.dataset.view === view;
      tab.ariaSelected = selected;
      tab.tabIndex = selected ? 0 : -1;
      setShown(tab.getAttribute("aria-controls"), selected);
    }
    setShown("filters", view !== "donor");
    this.emit("change");
  }

  /** Opens the concept of a prompt's slot, and selects the slot if it is an object. */
  browse(slot) {
    const { key, concept, centre, person } = slot;
    selection.set(centre || person ? key : null);
    this.browsedKey = key;
    // The same concept keeps its place in the list, unless that list is of another slot's neighbours.
    // So does a part, when the person is picked who is to get it.
    const staysOpen = library.tabOf(concept) === library.concept || (isPerson(slot) && library.isOfPerson(library.concept));
    if (!staysOpen || library.similarTo) library.open(concept);
    // The donor stays in view for an object, which one of the donor's can replace.
    if (this.view === "donor" && !centre && !person) this.show("library");
  }
}

export const panel = new Panel();

tabs.forEach((tab, index) => {
  const keydown = (event) => {
    const to = { ArrowRight: index + 1, ArrowLeft: index - 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const next = tabs.at(to % tabs.length);
    next.focus();
    next.click();
  };
  listen(tab, { keydown, click: () => panel.show(tab.dataset.view) });
});
