// The map that filters a library by position: its grid, laid over a small copy of the picture.

import { byId, element, refill } from "../ui/elements.js";
import { pngUrl } from "../ui/images.js";

export function mountMap(session, shelf) {
  function cellButton({ name, size, cell: [row, column] }) {
    const label = `Row ${row + 1}, column ${column + 1}`;
    const button = element("button", {
      type: "button",
      title: `${label} (${size})`,
      "aria-label": label,
      "aria-pressed": name === shelf.listed,
      "data-control": name,
      onclick: () => shelf.toggleCell(name),
    });
    button.style.gridArea = `${row + 1} / ${column + 1}`;
    return button;
  }

  function render() {
    const { cells, grid, concept, info } = shelf;
    byId("map").hidden = cells.length === 0 || (Boolean(info.thing) && concept !== info.thing);
    byId("map").style.setProperty("--grid", grid);
    refill(byId("cells"), cells.map(cellButton));
  }

  shelf.addEventListener("concepts", render);
  shelf.addEventListener("change", render);
  session.addEventListener("step", () => (byId("map-picture").src = pngUrl(session.step.picture)));
}
