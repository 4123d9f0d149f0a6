// Dragging with Pointer Events, for mouse, pen and touch alike.
//
// A finger must still be able to scroll. So it lifts a thing by moving across the direction in which that
// thing's `touch-action` lets the browser pan, or by resting on it first.

import { element } from "./elements.js";
import { drawn, fitted } from "./images.js";

const SLOP = 6;
const HOLD_MS = 350;

/** Fires "start" and "end". */
export const drags = new EventTarget();
let lifted = false;

export const isDragging = () => lifted;

const zoneAt = ({ clientX, clientY }) => document.elementFromPoint(clientX, clientY)?.closest("[data-drop]") ?? null;

function ghostOf({ image, box }, press) {
  const size = { width: image.naturalWidth ?? image.width, height: image.naturalHeight ?? image.height };
  const copy = size.width > 0 && drawn(image, fitted(size, 192)).canvas;
  const ghost = element("div", { class: "ghost", "aria-hidden": true }, copy, element("span"));
  if (box) {
    const [left, top, side] = [box.left - press.clientX, box.top - press.clientY, box.side].map((px) => `${px}px`);
    Object.assign(ghost.style, { left, top, width: side, height: side });
  }
  return ghost;
}

function wouldScroll(handle, dx, dy) {
  const { touchAction } = getComputedStyle(handle);
  return touchAction.includes(Math.abs(dx) > Math.abs(dy) ? "pan-x" : "pan-y");
}

/** The click that follows a release is the end of the drag, not a second command. */
function swallowClick() {
  const swallow = (event) => event.stopPropagation();
  window.addEventListener("click", swallow, true);
  setTimeout(() => window.removeEventListener("click", swallow, true));
}

function follow(press, handle, load) {
  const listening = new AbortController();
  const options = { signal: listening.signal };
  const touch = press.pointerType !== "mouse";
  let ghost = null;
  let zone = null;
  let letGo = null;

  function carry(event) {
    if (!ghost) {
      lifted = true;
      letGo = load.lift?.();
      ghost = document.body.appendChild(ghostOf(load, press));
      document.body.dataset.dragging = load.kind;
      drags.dispatchEvent(new Event("start"));
    }
    ghost.style.translate = `${event.clientX}px ${event.clientY}px`;
    const now = zoneAt(event);
    ghost.lastChild.textContent = load.caption(now?.dataset.drop, event) ?? "";
    if (now === zone) return;
    zone?.classList.remove("drop-here");
    zone = now;
    zone?.classList.add("drop-here");
  }

  function putDown() {
    if (!ghost) return;
    ghost.remove();
    zone?.classList.remove("drop-here");
    delete document.body.dataset.dragging;
    lifted = false;
    // After the drop, which may still want what the lift began.
    if (letGo) setTimeout(letGo);
    drags.dispatchEvent(new Event("end"));
  }

  const hold = touch ? setTimeout(() => carry(press), HOLD_MS) : null;
  let cancelled = false;
  let travelled = false;

  function stop() {
    clearTimeout(hold);
    listening.abort();
    if (!cancelled) putDown();
  }

  const on = (type, listener) =>
    window.addEventListener(type, (event) => event.pointerId === press.pointerId && listener(event), options);

  on("pointermove", (event) => {
    const [dx, dy] = [event.clientX - press.clientX, event.clientY - press.clientY];
    travelled ||= Math.hypot(dx, dy) >= SLOP;
    if (cancelled || !travelled) return;
    clearTimeout(hold);
    if (!ghost && touch && wouldScroll(handle, dx, dy)) stop();
    else carry(event);
  });
  on("pointerup", (event) => {
    stop();
    if (!ghost || !travelled) return;
    swallowClick();
    if (!cancelled) load.drop(zoneAt(event)?.dataset.drop, event);
  });
  on("pointercancel", stop);
  window.addEventListener(
    "keydown",
    (event) => {
      if (event.key !== "Escape" || !ghost || cancelled) return;
      cancelled = true;
      putDown();
    },
    options,
  );
  // A long press would otherwise open the browser's menu for the image.
  window.addEventListener("contextmenu", (event) => (touch ? event.preventDefault() : stop()), options);
}

/**
 * `pick(event)` says what a press takes hold of, if anything: a load of
 * {kind, image, caption(zone, event), drop(zone, event), lift()?, box?, firm?}.
 * What `lift` returns is called once the drag is over. `box` is the square of the window, {left, top, side}, that
 * the image is lifted from. A finger on a `firm` load never scrolls.
 * A zone is the `data-drop` of the element under the pointer, if any.
 */
export function draggable(handle, pick) {
  let firm = false;
  handle.addEventListener("pointerdown", (event) => {
    const load = event.isPrimary && event.button === 0 && !lifted && pick(event);
    firm = Boolean(load?.firm);
    if (load) follow(event, handle, load);
  });
  // Only this keeps the browser from scrolling under a finger that has rested and then moves.
  handle.addEventListener("touchmove", (event) => (lifted || firm) && event.cancelable && event.preventDefault(), {
    passive: false,
  });
}
