// Dragging with Pointer Events, for mouse, pen and touch alike.
//
// A finger must still be able to scroll. So it starts a drag by moving across the direction in which the handle's
// `touch-action` lets the browser pan, or by resting on the handle first.

import { Emitter } from "../state/index.js";
import { element, listen } from "./elements.js";
import { drawn, fitted } from "./images.js";

const THRESHOLD_PX = 6;
const HOLD_MS = 350;

/** Emits "start" and "end". */
export const drags = new Emitter();

export const isDragging = () => "dragging" in document.body.dataset;

const zoneAt = ({ clientX, clientY }) => document.elementFromPoint(clientX, clientY)?.closest("[data-drop]");

/** The image and caption that follow the pointer. */
function ghostOf({ image, box }, press) {
  const size = { width: image?.naturalWidth ?? image?.width, height: image?.naturalHeight ?? image?.height };
  const copy = size.width > 0 && drawn(image, fitted(size, 192)).canvas;
  const style = box ? `left: ${box.left - press.clientX}px; top: ${box.top - press.clientY}px; --side: ${box.side}px` : "";
  return element("div", { class: "ghost", "aria-hidden": true, style }, copy, element("span"));
}

const wouldScroll = (handle, dx, dy) =>
  getComputedStyle(handle).touchAction.includes(Math.abs(dx) > Math.abs(dy) ? "pan-x" : "pan-y");

/** The click that follows a release is the end of the drag, not a second command. */
function swallowClick() {
  const swallow = (event) => event.stopPropagation();
  addEventListener("click", swallow, true);
  setTimeout(() => removeEventListener("click", swallow, true));
}

function follow(press, handle, item) {
  const listening = new AbortController();
  const touch = press.pointerType !== "mouse";
  const hold = touch ? setTimeout(() => moveTo(press), HOLD_MS) : null;
  let ghost;
  let zone;
  let cleanUp;
  let cancelled = false;
  let moved = false;

  function moveTo(event) {
    if (!ghost) {
      document.body.dataset.dragging = item.kind;
      cleanUp = item.start();
      ghost = document.body.appendChild(ghostOf(item, press));
      drags.emit("start");
    }
    ghost.style.translate = `${event.clientX}px ${event.clientY}px`;
    const now = zoneAt(event);
    ghost.lastChild.textContent = item.over(now?.dataset.drop, event) ?? "";
    if (now === zone) return;
    zone?.classList.remove("drop-here");
    zone = now;
    zone?.classList.add("drop-here");
  }

  function end() {
    if (!ghost) return;
    ghost.remove();
    zone?.classList.remove("drop-here");
    delete document.body.dataset.dragging;
    // After the drop, which may still use what `start` prepared.
    setTimeout(cleanUp);
    drags.emit("end");
  }

  function stop() {
    clearTimeout(hold);
    listening.abort();
    if (!cancelled) end();
  }

  const ofThisPointer = (listener) => (event) => event.pointerId === press.pointerId && listener(event);
  const listeners = {
    pointermove: ofThisPointer((event) => {
      const dx = event.clientX - press.clientX;
      const dy = event.clientY - press.clientY;
      moved ||= Math.hypot(dx, dy) >= THRESHOLD_PX;
      if (cancelled || !moved) return;
      clearTimeout(hold);
      if (!ghost && touch && wouldScroll(handle, dx, dy)) stop();
      else moveTo(event);
    }),
    pointerup: ofThisPointer((event) => {
      stop();
      if (!ghost || !moved) return;
      swallowClick();
      if (!cancelled) item.drop(zoneAt(event)?.dataset.drop, event);
    }),
    pointercancel: ofThisPointer(stop),
    keydown: (event) => {
      if (event.key !== "Escape" || !ghost || cancelled) return;
      cancelled = true;
      end();
    },
    // A long press would otherwise open the browser's menu for the image.
    contextmenu: (event) => (touch ? event.preventDefault() : stop()),
  };
  listen(window, listeners, { signal: listening.signal });
}

/**
 * `pick(event)` gives the item that a press would drag, if any:
 * {kind, image?, start(), over(zone, event), drop(zone, event), box?, blocksScroll?}.
 * `start` returns a function to call when the drag is over, and `over` returns the caption. `box` is the square of
 * the window, {left, top, side}, where the image starts. A zone is the `data-drop` of the element under the pointer.
 */
export function draggable(handle, pick) {
  let item;
  const pointerdown = (event) => {
    item = event.isPrimary && event.button === 0 && !isDragging() && pick(event);
    if (item) follow(event, handle, item);
  };
  // Only this keeps the browser from scrolling under a finger that has rested and then moves.
  const touchmove = (event) => (isDragging() || item?.blocksScroll) && event.cancelable && event.preventDefault();
  listen(handle, { pointerdown, touchmove }, { passive: false });
}
