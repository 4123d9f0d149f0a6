// Menus that open beside the button that they belong to.

const MARGIN = 8;

/** The menu is a popover. It opens above `anchor`, and closes when one of its buttons is pressed. */
export function anchorMenu(menu, anchor) {
  menu.addEventListener("beforetoggle", ({ newState }) => {
    if (newState !== "open") return;
    const { right, top } = anchor.getBoundingClientRect();
    const { clientWidth, clientHeight } = document.documentElement;
    menu.style.setProperty("--right", `${Math.max(MARGIN, clientWidth - right)}px`);
    menu.style.setProperty("--bottom", `${clientHeight - top + MARGIN}px`);
  });
  menu.addEventListener("click", ({ target }) => target.closest("button") && menu.hidePopover(), true);
}
