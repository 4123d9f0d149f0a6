// Decodes, scales, crops and encodes pictures on canvases.

import { fromDataUrl, toBlob } from "../api/base64.js";
import { clamp } from "../state/index.js";
import { element } from "./elements.js";

const SMALL = 320;

export const decode = (base64) => createImageBitmap(toBlob(base64));

export const asPng = (canvas) => fromDataUrl(canvas.toDataURL());

/** The size of a picture whose longer side is scaled to `side`. */
export function fitted({ width, height }, side) {
  const scale = side / Math.max(width, height);
  return { width: Math.max(1, Math.round(width * scale)), height: Math.max(1, Math.round(height * scale)) };
}

/** A new canvas of that size with the image, or its `crop` [x, y, width, height], stretched over it. Returns its context. */
export function drawn(image, { width, height }, crop = []) {
  const context = element("canvas", { width, height }).getContext("2d", { willReadFrequently: true });
  context.imageSmoothingQuality = "high";
  context.drawImage(image, ...crop, 0, 0, width, height);
  return context;
}

/** A canvas with a copy of the image whose longer side is `side`. */
export const scaled = (image, side) => drawn(image, fitted(image, side)).canvas;

/**
 * The square of an image that is `zoom` times as large as a box of fractions, or as much of it as there is, on a
 * `canvas` whose longer side is `side`. `toCrop(point)` turns fractions of the image into fractions of that canvas.
 */
export function cropAround(image, [left, top, right, bottom], { side, zoom }) {
  const wanted = zoom * Math.max((right - left) * image.width, (bottom - top) * image.height);
  const width = Math.min(wanted, image.width);
  const height = Math.min(wanted, image.height);
  const x = clamp(((left + right) * image.width - width) / 2, 0, image.width - width);
  const y = clamp(((top + bottom) * image.height - height) / 2, 0, image.height - height);
  const { canvas } = drawn(image, fitted({ width, height }, side), [x, y, width, height]);
  return { canvas, toCrop: ([u, v]) => [(u * image.width - x) / width, (v * image.height - y) / height] };
}

/** A copy of at most that side. By default, the one that previews and variations are drawn on. */
export async function smallCopy(base64, side = SMALL) {
  const image = await decode(base64);
  return Math.max(image.width, image.height) <= side ? base64 : asPng(scaled(image, side));
}
