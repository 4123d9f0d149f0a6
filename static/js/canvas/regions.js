// Which slot owns which pixel of a picture: for pointing at a part, lighting it up and cutting it out.

import { decode, drawn, fitted } from "../ui/images.js";

const SIDE = 384;
const CUT_OUT = 192;
const SMALLEST_CROP = 0.6;
const SMALLEST_TIGHT_CROP = 0.2;
const OUTLINE = 2;
// Masks are small and soft. Comparing each with its strongest rival, over this many grey levels, gives a
// smooth edge about one pixel wide.
const SOFTNESS = 96;
const LINE = [108, 76, 245];

class Regions {
  #picture;
  #masks;
  #size;

  constructor(picture, masks) {
    this.#picture = picture;
    this.#size = fitted(picture, SIDE);
    const { width, height } = this.#size;
    this.#masks = masks.map((mask) => drawn(mask, this.#size).getImageData(0, 0, width, height).data);
  }

  /** The index of the slot under a pointer event, given the element that shows the picture. */
  under(event, shown) {
    const box = shown.getBoundingClientRect();
    const { width, height } = this.#size;
    const pixel = (fraction, count) => Math.min(count - 1, Math.max(0, Math.floor(fraction * count)));
    const x = pixel((event.clientX - box.left) / box.width, width);
    const y = pixel((event.clientY - box.top) / box.height, height);
    const values = this.#masks.map((mask) => mask[4 * (y * width + x)]);
    return values.indexOf(Math.max(...values));
  }

  /** A point well inside a slot, as fractions of the picture: the middle one of its strongest pixels. */
  inside(index) {
    const mask = this.#masks[index];
    const { width, height } = this.#size;
    let strongest = [0];
    for (let p = 1; p < width * height; p++) {
      if (mask[4 * p] > mask[4 * strongest[0]]) strongest = [p];
      else if (mask[4 * p] === mask[4 * strongest[0]]) strongest.push(p);
    }
    const p = strongest[strongest.length >> 1];
    return [((p % width) + 0.5) / width, (Math.floor(p / width) + 0.5) / height];
  }

  #coverage(indices) {
    const own = this.#masks.filter((_, i) => indices.includes(i));
    const rivals = this.#masks.filter((_, i) => !indices.includes(i));
    const coverage = new Uint8ClampedArray(this.#size.width * this.#size.height);
    for (let p = 0; p < coverage.length; p++) {
      let mine = 0;
      let theirs = 0;
      for (let i = 0; i < own.length; i++) mine += own[i][4 * p];
      if (!mine) continue;
      for (let i = 0; i < rivals.length; i++) theirs = Math.max(theirs, rivals[i][4 * p]);
      coverage[p] = 128 + ((mine - theirs) * 255) / SOFTNESS;
    }
    return coverage;
  }

  #square(coverage, tight) {
    const { width, height } = this.#size;
    let [left, top, right, bottom] = [width, height, 0, 0];
    for (let y = 0, p = 0; y < height; y++) {
      for (let x = 0; x < width; x++, p++) {
        if (coverage[p] < 128) continue;
        left = Math.min(left, x);
        top = Math.min(top, y);
        right = Math.max(right, x + 1);
        bottom = Math.max(bottom, y + 1);
      }
    }
    const smallest = (tight ? SMALLEST_TIGHT_CROP : SMALLEST_CROP) * SIDE;
    const side = Math.min(SIDE, Math.max(1.08 * (right - left), 1.08 * (bottom - top), smallest));
    return { x: (left + right - side) / 2, y: (top + bottom - side) / 2, side };
  }

  /** The square of a tight cut-out, where the picture is shown `width` wide. */
  squareAround(indices, width) {
    const { x, y, side } = this.#square(this.#coverage(indices), true);
    const scale = width / this.#size.width;
    return { x: x * scale, y: y * scale, side: side * scale };
  }

  /** A square canvas with those slots' pixels alone, framed like a library tile. An object's is `tight`. */
  cutOut(indices, tight) {
    const whole = drawn(this.#picture, this.#size);
    const pixels = whole.getImageData(0, 0, this.#size.width, this.#size.height);
    const { data } = pixels;
    const coverage = this.#coverage(indices);
    for (let p = 0; p < coverage.length; p++) data[4 * p + 3] *= coverage[p] / 255;
    whole.putImageData(pixels, 0, 0);
    const { x, y, side } = this.#square(coverage, tight);
    const canvas = Object.assign(document.createElement("canvas"), { width: CUT_OUT, height: CUT_OUT });
    canvas.getContext("2d").drawImage(whole.canvas, x, y, side, side, 0, 0, CUT_OUT, CUT_OUT);
    return canvas;
  }

  /** Lightens those slots by `wash` and draws a line around them, on a canvas that lies over the picture. */
  light(indices, canvas, wash = 0.22) {
    const { width, height } = this.#size;
    const coverage = this.#coverage(indices);
    const pixels = new ImageData(width, height);
    const { data } = pixels;
    const at = (x, y) => coverage[Math.min(height - 1, Math.max(0, y)) * width + Math.min(width - 1, Math.max(0, x))];
    for (let y = 0, p = 0; y < height; y++) {
      for (let x = 0; x < width; x++, p++) {
        if (!coverage[p]) continue;
        const least = Math.min(at(x - OUTLINE, y), at(x + OUTLINE, y), at(x, y - OUTLINE), at(x, y + OUTLINE));
        const edge = 1 - least / 255;
        for (let c = 0; c < 3; c++) data[4 * p + c] = 255 + (LINE[c] - 255) * edge;
        data[4 * p + 3] = coverage[p] * (wash + (1 - wash) * edge);
      }
    }
    Object.assign(canvas, this.#size).getContext("2d").putImageData(pixels, 0, 0);
  }
}

// The stage and the tray ask for the same picture in turn. A whole history of decoded masks would be large.
let latest = null;

/** The regions of anything with a `picture` and its `masks`, such as a step. */
export function regionsOf({ picture, masks }) {
  if (latest?.masks !== masks) {
    const images = Promise.all([picture, ...masks].map(decode));
    latest = { masks, regions: images.then(([image, ...greys]) => new Regions(image, greys)) };
  }
  return latest.regions;
}
