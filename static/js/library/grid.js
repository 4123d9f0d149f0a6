// The library's virtual grid of square cells. It holds only those in view, so thousands scroll like a dozen. The
// style sheet sets `--cell`, the size to aim for, and `--sideways`. The arrow keys move through it; Tab stops once.
// A line is a row, or a column where the grid scrolls sideways.

import { clamp } from "../state/index.js";
import { byId, listen } from "../ui/elements.js";

const SPARE_LINES = 1;

const viewport = byId("tiles");
const list = viewport.firstElementChild;
/** The cells on the page, by index. */
const cells = new Map();
let source = null;
let count = 0;
/** The index of the cell that Tab stops at. */
let active = 0;
let focusWanted = false;
let sideways = false;
let perLine = 1;
/** The side of a cell, in pixels. */
let pitch = 0;

/**
 * `source.cell(index)` makes a cell, or returns nothing if its data has not arrived. `source.need(start, end)`
 * is then asked for it, and calls `update` when it has.
 */
export function reset(newCount, newSource) {
  focusWanted ||= viewport.contains(document.activeElement);
  source = newSource;
  count = newCount;
  active = 0;
  cells.clear();
  list.replaceChildren();
  viewport.scrollTo(0, 0);
  measure();
}

function measure() {
  const style = getComputedStyle(viewport);
  const across = style.getPropertyValue("--sideways").trim() === "1";
  const breadth = across ? viewport.clientHeight : viewport.clientWidth;
  if (breadth === 0) return;
  sideways = across;
  perLine = Math.max(1, Math.round(breadth / parseFloat(style.getPropertyValue("--cell"))));
  pitch = Math.floor(breadth / perLine);
  list.style.cssText = `--pitch: ${pitch}px; --length: ${Math.ceil(count / perLine) * pitch}px`;
  cells.forEach(place);
  update();
}

/** How far along the grid a cell's line begins. */
const offsetOf = (index) => Math.floor(index / perLine) * pitch;

function place(cell, index) {
  cell.style[sideways ? "left" : "top"] = `${offsetOf(index)}px`;
  cell.style[sideways ? "top" : "left"] = `${(index % perLine) * pitch}px`;
}

const view = () =>
  sideways
    ? { from: viewport.scrollLeft, length: viewport.clientWidth }
    : { from: viewport.scrollTop, length: viewport.clientHeight };

export function update() {
  const { from, length } = view();
  if (!pitch || !length) return;
  const start = Math.max(0, Math.floor(from / pitch) - SPARE_LINES) * perLine;
  const end = Math.min(count, (Math.ceil((from + length) / pitch) + SPARE_LINES) * perLine);
  for (const [index, cell] of cells) {
    if ((index >= start && index < end) || cell.contains(document.activeElement)) continue;
    cell.remove();
    cells.delete(index);
  }
  let missing = false;
  for (let index = start; index < end; index++) {
    if (!cells.has(index) && !mount(index)) missing = true;
  }
  if (missing) source.need(start, end);
  if (focusWanted && cells.has(active)) {
    focusWanted = false;
    cells.get(active).firstChild.focus({ preventScroll: true });
  } else if (!focusWanted && !cells.has(active)) {
    active = Math.max(0, Math.min(count - 1, Math.ceil(from / pitch) * perLine));
  }
  markTabStop();
}

function mount(index) {
  const cell = source.cell(index);
  if (!cell) return false;
  cell.ariaPosInSet = index + 1;
  cell.ariaSetSize = count;
  place(cell, index);
  // Screen readers follow the document's order, not the positions.
  const next = Math.min(...[...cells.keys()].filter((other) => other > index));
  list.insertBefore(cell, cells.get(next) ?? null);
  cells.set(index, cell);
  return true;
}

function markTabStop() {
  for (const [index, cell] of cells) {
    for (const button of cell.children) button.tabIndex = index === active ? 0 : -1;
  }
}

function keydown(event) {
  const { from, length } = view();
  const right = sideways ? perLine : 1;
  const down = sideways ? 1 : perLine;
  const page = Math.max(1, Math.floor(length / pitch)) * perLine;
  const move = {
    ArrowRight: right,
    ArrowLeft: -right,
    ArrowDown: down,
    ArrowUp: -down,
    PageDown: page,
    PageUp: -page,
    Home: -Infinity,
    End: Infinity,
  }[event.key];
  if (!move || event.altKey || count === 0) return;
  event.preventDefault();
  active = clamp(active + move, 0, count - 1);
  focusWanted = true;
  const offset = offsetOf(active);
  viewport[sideways ? "scrollLeft" : "scrollTop"] = clamp(from, offset + pitch - length, offset);
  update();
}

function focusin({ target }) {
  for (const [index, cell] of cells) if (cell.contains(target)) active = index;
  markTabStop();
}

listen(viewport, { scroll: update, keydown, focusin });
new ResizeObserver(measure).observe(viewport);
