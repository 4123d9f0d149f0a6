// Pictures travel to and from the server as bare base64.

export const pngUrl = (base64) => `data:image/png;base64,${base64}`;

export const fromDataUrl = (url) => url.slice(url.lastIndexOf(",") + 1);

export async function toBase64(blob) {
  if (blob.size === 0) throw new Error("The file is empty.");
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(fromDataUrl(reader.result));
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
