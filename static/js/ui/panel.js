// The tabs that switch the side panel between the library, the variations and the donor. Fires "change".

import { byId } from "./elements.js";

export class Panel extends EventTarget {
  view = "library";
  #tabs = [...document.querySelectorAll("#panel [role=tab]")];

  constructor() {
    super();
    this.#tabs.forEach((tab, index) => {
      tab.addEventListener("click", () => this.show(tab.dataset.view));
      tab.addEventListener("keydown", (event) => {
        const to = { ArrowRight: index + 1, ArrowLeft: index - 1, Home: 0, End: -1 }[event.key];
        if (to === undefined) return;
        event.preventDefault();
        const next = this.#tabs.at(to % this.#tabs.length);
        next.focus();
        this.show(next.dataset.view);
      });
    });
  }

  show(view) {
    this.view = view;
    for (const tab of this.#tabs) {
      const selected = tab.dataset.view === view;
      tab.setAttribute("aria-selected", selected);
      tab.tabIndex = selected ? 0 : -1;
      byId(tab.getAttribute("aria-controls")).hidden = !selected;
    }
    byId("filters").hidden = view === "donor";
    this.dispatchEvent(new Event("change"));
  }
}
