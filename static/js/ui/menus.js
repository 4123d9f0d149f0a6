// Menus that open above the button that they belong to.

import { listen } from "./elements.js";

const MARGIN = 8;
// As in the style sheet.
const WIDTH = 264;

/** The menu is a popover. It opens above `anchor`, and closes when one of its buttons is pressed. */
export function anchorMenu(menu, anchor) {
  const beforetoggle = () => {
    const { right, top } = anchor.getBoundingClientRect();
    const { clientWidth, clientHeight } = document.documentElement;
    menu.style.setProperty("--right", `${Math.max(MARGIN, Math.min(clientWidth - right, clientWidth - WIDTH - MARGIN))}px`);
    menu.style.setProperty("--bottom", `${clientHeight - top + MARGIN}px`);
  };
  listen(menu, { beforetoggle, click: ({ target }) => target.closest("button") && menu.hidePopover() }, true);
}
