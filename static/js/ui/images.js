// Pictures travel as bare base64. These turn them into what a browser shows, draws and saves, and back.

const SMALL = 320;
const JPEG_QUALITY = 0.92;

export const pngUrl = (base64) => `data:image/png;base64,${base64}`;

const payload = (dataUrl) => dataUrl.slice(dataUrl.lastIndexOf(",") + 1);

export function toBase64(blob) {
  if (blob.size === 0) return Promise.reject(new Error("The file is empty."));
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(payload(reader.result));
    reader.onerror = () => reject(new Error("The browser could not read the file. Is it a folder?"));
    reader.readAsDataURL(blob);
  });
}

export function toBlob(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Blob([bytes], { type: "image/png" });
}

export const decode = (base64) => createImageBitmap(toBlob(base64));

/** The size of a picture whose longer side is scaled to `side`. */
export function fitted({ width, height }, side) {
  const scale = side / Math.max(width, height);
  return { width: Math.max(1, Math.round(width * scale)), height: Math.max(1, Math.round(height * scale)) };
}

/** A new canvas of that size with the image stretched over it. Returns its context. */
export function drawn(image, { width, height }) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.imageSmoothingQuality = "high";
  context.drawImage(image, 0, 0, width, height);
  return context;
}

export const asPng = (canvas) => payload(canvas.toDataURL("image/png"));

/** A picture as a JPEG file of its own size. What is transparent becomes white. */
export async function toJpeg(base64) {
  const image = await decode(base64);
  const context = Object.assign(drawn(image, image), { globalCompositeOperation: "destination-over", fillStyle: "#fff" });
  context.fillRect(0, 0, image.width, image.height);
  const file = await new Promise((resolve) => context.canvas.toBlob(resolve, "image/jpeg", JPEG_QUALITY));
  if (!file) throw new Error("It is too large for this browser to make a JPEG of. Download gives a PNG.");
  return file;
}

/**
 * The square of an image that is `zoom` times as large as a `box` of fractions, or as much of it as there is, on a
 * `canvas` whose longer side is `side`. `within(point)` turns fractions of the image into fractions of that canvas.
 */
export function around(image, [left, top, right, bottom], { side, zoom }) {
  const wanted = zoom * Math.max((right - left) * image.width, (bottom - top) * image.height);
  const [width, height] = [Math.min(wanted, image.width), Math.min(wanted, image.height)];
  const start = (middle, length, whole) => Math.min(whole - length, Math.max(0, middle * whole - length / 2));
  const [x, y] = [start((left + right) / 2, width, image.width), start((top + bottom) / 2, height, image.height)];
  const canvas = Object.assign(document.createElement("canvas"), fitted({ width, height }, side));
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  context.drawImage(image, x, y, width, height, 0, 0, canvas.width, canvas.height);
  return { canvas, within: ([u, v]) => [(u * image.width - x) / width, (v * image.height - y) / height] };
}

/** The copy that previews and variations are drawn on. */
export async function smallCopy(base64) {
  const image = await decode(base64);
  if (Math.max(image.width, image.height) <= SMALL) return base64;
  return asPng(drawn(image, fitted(image, SMALL)).canvas);
}
