// The brush's canvas: it shows a mask with its strokes, and turns a pointer or the keys into new strokes.

import { clamp, rounded } from "../state/index.js";
import { byId, listen, pointIn } from "../ui/elements.js";
import { decode, drawn, fitted } from "../ui/images.js";

const SIDE = 768;
const TINT = [108, 76, 245];
// A point is recorded once the brush has moved by this share of its radius.
const SPACING = 0.3;
const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const canvas = byId("brush-mask");
const context = canvas.getContext("2d");
/** The uncorrected mask, tinted, or null while there is none to paint on. */
let base = null;
let cursor = [0.5, 0.5];
/** The stroke under way. */
let stroke = null;

/** Resolves to the sum of some masks, as a tinted canvas for `setMask`. */
export async function tinted(masks) {
  const images = await Promise.all(masks.map(decode));
  const size = fitted(images[0], SIDE);
  const layers = images.map((image) => drawn(image, size));
  const bands = layers.map((layer) => layer.getImageData(0, 0, size.width, size.height).data);
  const pixels = new ImageData(size.width, size.height);
  for (let p = 0; p < pixels.data.length; p += 4) {
    pixels.data.set(TINT, p);
    for (const band of bands) pixels.data[p + 3] += band[p];
  }
  layers[0].putImageData(pixels, 0, 0);
  return layers[0].canvas;
}

export function setMask(mask) {
  base = mask;
  stroke = null;
  canvas.width = mask?.width ?? 1;
  canvas.height = mask?.height ?? 1;
}

function paint({ points, radius, erase }) {
  const { width, height } = canvas;
  Object.assign(context, { lineCap: "round", lineJoin: "round", strokeStyle: `rgb(${TINT})` });
  context.globalCompositeOperation = erase ? "destination-out" : "source-over";
  context.lineWidth = 2 * radius * Math.max(width, height);
  context.beginPath();
  // A line of no length is not drawn.
  context.moveTo(points[0][0] * width + 0.01, points[0][1] * height);
  for (const [x, y] of points) context.lineTo(x * width, y * height);
  context.stroke();
}

export function showStrokes(strokes) {
  if (!base) return;
  context.globalCompositeOperation = "copy";
  context.drawImage(base, 0, 0);
  [...strokes, ...(stroke ? [stroke] : [])].forEach(paint);
}

/** `brushOf(event)` gives the {radius, erase} to paint with, and `onStroke` is given each finished stroke. */
export function mountPainting(brushOf, onStroke) {
  function moveCursor(point, event) {
    cursor = point.map((fraction) => rounded(clamp(fraction, -0.5, 1.5)));
    const { style } = byId("brush-cursor");
    style.left = `${100 * cursor[0]}%`;
    style.top = `${100 * cursor[1]}%`;
    style.width = `${(200 * brushOf(event).radius * Math.max(canvas.width, canvas.height)) / canvas.width}%`;
  }

  function extend(spacing) {
    const last = stroke.points.at(-1);
    if (last && Math.hypot(cursor[0] - last[0], cursor[1] - last[1]) <= spacing * stroke.radius) return;
    stroke.points.push(cursor);
    paint({ ...stroke, points: stroke.points.slice(-2) });
  }

  function start(event) {
    stroke = { ...brushOf(event), points: [] };
    extend(0);
  }

  function finish() {
    if (!stroke) return;
    extend(0);
    const finished = stroke;
    stroke = null;
    onStroke(finished);
  }

  listen(canvas, {
    pointerdown: (event) => {
      if (!base || !event.isPrimary || event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      moveCursor(pointIn(canvas, event), event);
      start(event);
    },
    pointermove: (event) => {
      if (!event.isPrimary) return;
      moveCursor(pointIn(canvas, event), event);
      if (stroke) extend(SPACING);
    },
    pointerup: (event) => event.isPrimary && finish(),
    pointercancel: finish,
    focus: (event) => moveCursor(cursor, event),
    blur: finish,
    keydown: (event) => {
      const way = KEYS[event.key];
      if (!base || !(way || event.key === " ")) return;
      event.preventDefault();
      if (way) moveCursor(cursor.map((fraction, axis) => clamp(fraction + way[axis] * brushOf(event).radius, 0, 1)), event);
      if (stroke) extend(0);
      else if (!way) start(event);
    },
    keyup: ({ key }) => key === " " && finish(),
  });
  byId("brush-size").addEventListener("input", (event) => moveCursor([0.5, 0.5], event));
}
