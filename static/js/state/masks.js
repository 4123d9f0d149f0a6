// Measures masks as they lie in a source picture, whatever has been drawn over them since.

import { toBlob } from "../api/base64.js";

const SIDE = 256;
const HALF = 128;

/** A mask as 0 or 1 for each pixel of a square, so that masks of any size can be compared. */
export async function shapeOf(mask) {
  const context = new OffscreenCanvas(SIDE, SIDE).getContext("2d", { willReadFrequently: true });
  context.drawImage(await createImageBitmap(toBlob(mask)), 0, 0, SIDE, SIDE);
  const { data } = context.getImageData(0, 0, SIDE, SIDE);
  const shape = new Uint8Array(SIDE * SIDE);
  for (let p = 0; p < shape.length; p++) shape[p] = data[4 * p] >= HALF;
  return shape;
}

/** The share of `shape` that lies within `other`. */
export function shareWithin(shape, other) {
  let area = 0;
  let shared = 0;
  for (let p = 0; p < shape.length; p++) {
    area += shape[p];
    shared += shape[p] & other[p];
  }
  return area && shared / area;
}

/** A point, as fractions, that is deep inside a shape, and far from the point `avoided` if that is given. */
export function anchorIn(shape, avoided) {
  const depth = Uint16Array.from(shape);
  const at = (x, y) => (x < 0 || y < 0 || x >= SIDE || y >= SIDE ? 0 : depth[y * SIDE + x]);
  const pointOf = (p) => [((p % SIDE) + 0.5) / SIDE, (Math.floor(p / SIDE) + 0.5) / SIDE];
  for (let p = 0; p < depth.length; p++) {
    const x = p % SIDE;
    const y = Math.floor(p / SIDE);
    if (depth[p]) depth[p] = 1 + Math.min(at(x - 1, y), at(x, y - 1));
  }
  let best = 0;
  let bestScore = 0;
  for (let p = depth.length - 1; p >= 0; p--) {
    if (!depth[p]) continue;
    const x = p % SIDE;
    const y = Math.floor(p / SIDE);
    depth[p] = Math.min(depth[p], 1 + at(x + 1, y), 1 + at(x, y + 1));
    const score = depth[p] * (avoided ? Math.hypot(x - avoided[0] * SIDE, y - avoided[1] * SIDE) : 1);
    if (score <= bestScore) continue;
    best = p;
    bestScore = score;
  }
  return bestScore > 0 ? pointOf(best) : null;
}
