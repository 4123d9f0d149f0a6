// Which slot owns which pixel of a picture: for pointing at a part, highlighting it and cutting it out.

import { clamp } from "../state/index.js";
import { element, pointIn } from "../ui/elements.js";
import { decode, drawn, fitted, scaled } from "../ui/images.js";

const SIDE = 384;
const CUT_OUT = 192;
const SMALLEST_CROP = 0.6;
const SMALLEST_OBJECT_CROP = 0.2;
const OUTLINE = 2;
// Masks are small and soft. Comparing each with the strongest other mask, over this many grey levels, gives a
// smooth edge about one pixel wide.
const SOFTNESS = 96;
// A hole is filled from copies of these sides in turn, each of which reaches further in.
const BLURS = [32, 16, 8, 4, 2, 2];
const LINE = [108, 76, 245];

/** The regions of a step's prompt, from its decoded picture and masks. Slots are given by their indices. */
function regions(prompt, [picture, ...maskImages]) {
  const size = fitted(picture, SIDE);
  const { width, height } = size;
  const masks = maskImages.map((mask) => drawn(mask, size).getImageData(0, 0, width, height).data);
  const pixelAt = (x, y) => clamp(y, 0, height - 1) * width + clamp(x, 0, width - 1);
  const smallestCrop = (index) => (prompt[index].centre || prompt[index].person ? SMALLEST_OBJECT_CROP : SMALLEST_CROP);

  /** For each pixel, from 0 to 255, how much of it those slots own. */
  function coverageOf(indices) {
    const own = masks.filter((_, i) => indices.includes(i));
    // A person's parts share out that person's mask.
    const isPart = Boolean(prompt[indices[0]].person);
    const others = isPart ? [] : masks.filter((_, i) => !indices.includes(i) && !prompt[i].person);
    const coverage = new Uint8ClampedArray(width * height);
    for (let p = 0; p < coverage.length; p++) {
      let mine = 0;
      let theirs = 0;
      for (let i = 0; i < own.length; i++) mine += own[i][4 * p];
      if (!mine) continue;
      for (let i = 0; i < others.length; i++) theirs = Math.max(theirs, others[i][4 * p]);
      if (isPart) theirs = 255 - mine;
      coverage[p] = 128 + ((mine - theirs) * 255) / SOFTNESS;
    }
    return coverage;
  }

  function squareAround(coverage, smallest) {
    let left = width;
    let top = height;
    let right = 0;
    let bottom = 0;
    for (let y = 0, p = 0; y < height; y++) {
      for (let x = 0; x < width; x++, p++) {
        if (coverage[p] < 128) continue;
        left = Math.min(left, x);
        top = Math.min(top, y);
        right = Math.max(right, x + 1);
        bottom = Math.max(bottom, y + 1);
      }
    }
    const side = clamp(1.08 * Math.max(right - left, bottom - top), smallest * SIDE, SIDE);
    return { x: (left + right - side) / 2, y: (top + bottom - side) / 2, side };
  }

  return {
    /** The index of the slot under a pointer event, given the element that shows the picture. */
    under(event, shown) {
      const [x, y] = pointIn(shown, event);
      const p = pixelAt(Math.floor(x * width), Math.floor(y * height));
      const values = masks.map((mask) => mask[4 * p]);
      const part = values.findIndex((value, i) => prompt[i].person && value > 127);
      return part < 0 ? values.indexOf(Math.max(...values)) : part;
    },

    /** A point well inside a slot, as fractions of the picture: the middle one of its strongest pixels. */
    inside(index) {
      const mask = masks[index];
      let strongest = [0];
      for (let p = 1; p < width * height; p++) {
        if (mask[4 * p] > mask[4 * strongest[0]]) strongest = [p];
        else if (mask[4 * p] === mask[4 * strongest[0]]) strongest.push(p);
      }
      const p = strongest[strongest.length >> 1];
      return [((p % width) + 0.5) / width, (Math.floor(p / width) + 0.5) / height];
    },

    /** The square of the window, {left, top, side}, that an object's cut-out shows of the element `shown`. */
    boxOf(indices, shown) {
      const { x, y, side } = squareAround(coverageOf(indices), smallestCrop(indices[0]));
      const box = shown.getBoundingClientRect();
      const scale = box.width / width;
      return { left: box.left + x * scale, top: box.top + y * scale, side: side * scale };
    },

    /** A square canvas with those slots' pixels alone, framed like a library tile. */
    cutOut(indices) {
      const whole = drawn(picture, size);
      const pixels = whole.getImageData(0, 0, width, height);
      const { data } = pixels;
      const coverage = coverageOf(indices);
      for (let p = 0; p < coverage.length; p++) data[4 * p + 3] *= coverage[p] / 255;
      whole.putImageData(pixels, 0, 0);
      const { x, y, side } = squareAround(coverage, smallestCrop(indices[0]));
      const canvas = element("canvas", { width: CUT_OUT, height: CUT_OUT });
      canvas.getContext("2d").drawImage(whole.canvas, x, y, side, side, 0, 0, CUT_OUT, CUT_OUT);
      return canvas;
    },

    /** Draws those slots alone on the canvas `own`, and on `rest` the picture with a blur of their surroundings in their place. */
    separate(indices, own, rest) {
      const pixels = new ImageData(width, height);
      coverageOf(indices).forEach((opacity, p) => (pixels.data[4 * p + 3] = opacity));
      const mask = element("canvas", size);
      mask.getContext("2d").putImageData(pixels, 0, 0);
      const paint = (canvas, image, operation) =>
        Object.assign(canvas.getContext("2d"), { globalCompositeOperation: operation }).drawImage(image, 0, 0, canvas.width, canvas.height);
      for (const [canvas, operation] of [[own, "destination-in"], [rest, "destination-out"]]) {
        Object.assign(canvas, { width: picture.width, height: picture.height });
        paint(canvas, picture, "copy");
        paint(canvas, mask, operation);
      }
      for (const side of BLURS) paint(rest, scaled(rest, side), "destination-over");
    },

    /** Covers those slots with white of that opacity and outlines them, on a canvas that lies over the picture. */
    highlight(indices, canvas, opacity = 0.22) {
      const coverage = coverageOf(indices);
      const pixels = new ImageData(width, height);
      const { data } = pixels;
      const at = (x, y) => coverage[pixelAt(x, y)];
      for (let y = 0, p = 0; y < height; y++) {
        for (let x = 0; x < width; x++, p++) {
          if (!coverage[p]) continue;
          const edge = 1 - Math.min(at(x - OUTLINE, y), at(x + OUTLINE, y), at(x, y - OUTLINE), at(x, y + OUTLINE)) / 255;
          for (let c = 0; c < 3; c++) data[4 * p + c] = 255 + (LINE[c] - 255) * edge;
          data[4 * p + 3] = coverage[p] * (opacity + (1 - opacity) * edge);
        }
      }
      canvas.width = width;
      canvas.height = height;
      canvas.getContext("2d").putImageData(pixels, 0, 0);
    },
  };
}

// The stage and the tray ask for the same picture in turn. A whole history of decoded masks would be large.
let latest;

/** Resolves to the regions of a step. */
export function regionsOf({ prompt, picture, masks }) {
  if (latest?.masks !== masks) {
    latest = { masks, regions: Promise.all([picture, ...masks].map(decode)).then((images) => regions(prompt, images)) };
  }
  return latest.regions;
}
