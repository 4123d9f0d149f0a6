// The dialog in which the user chooses the square of the picture that a drawn model reads.

import { pngUrl } from "../api/base64.js";
import { can, clamp, defineEdit, modelOf, readFile, session } from "../state/index.js";
import { byId, listen, onClick, pointIn, setBox, setShown } from "../ui/elements.js";

// The view has this much room around the picture and its frame, as a frame may reach past the picture's edges.
const ROOM = 1.3;
const KEY_STEP = 0.01;
const WAYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const dialog = byId("framing");
const view = byId("framing-view");
const size = byId("framing-size");
/** The picture's box. It and the square's middle are in fractions of the view, which is itself square. */
let pictureBox;
let middle;
/** While the square is dragged, the way from the pointer to its middle. */
let grip = null;

function squareBox() {
  const half = size.valueAsNumber / 200;
  return [middle[0] - half, middle[1] - half, middle[0] + half, middle[1] + half];
}

/** The square's middle stays within the picture. */
function moveTo(point) {
  middle = point.map((fraction, axis) => clamp(fraction, pictureBox[axis], pictureBox[axis + 2]));
  setBox("framing-square", squareBox());
}

/** The square, in fractions of the picture. */
const chosenFrame = () => squareBox().map((edge, side) => (edge - pictureBox[side % 2]) / (pictureBox[2 + (side % 2)] - pictureBox[side % 2]));

async function open() {
  byId("more").hidePopover();
  const step = await session.settled();
  if (!step || step !== session.step || dialog.open) return;
  const { picture, width, height, frame = [0, 0, 1, 1] } = step.source;
  const extent = [width, height];
  const [left, top, right, bottom] = frame.map((edge, side) => edge * extent[side % 2]);
  const side = ROOM * Math.max(width, height, right - left);
  const inView = (pixels, axis) => 0.5 + (pixels - extent[axis] / 2) / side;
  pictureBox = [0, 0, width, height].map((edge, index) => inView(edge, index % 2));
  setBox("framing-picture", pictureBox);
  byId("framing-picture").src = pngUrl(picture);
  size.value = (100 * Math.max(right - left, bottom - top)) / side;
  moveTo([inView((left + right) / 2, 0), inView((top + bottom) / 2, 1)]);
  const [sample] = session.model.samples;
  setShown("framing-guide", sample);
  if (sample) byId("framing-sample").src = sample;
  setShown("framing-note", step.picture !== picture);
  dialog.showModal();
}

const reframing = defineEdit("frame", async (step, { frame }, signal) => {
  const { name, original } = step.source;
  return { step: await readFile(modelOf(step).name, { name, original, frame }, signal) };
});

/** With no frame, the server finds the subject. */
function reframe(frame) {
  dialog.close();
  session.edit(reframing("Changed the frame", { frame }));
}

listen(view, {
  pointerdown: (event) => {
    if (!event.isPrimary || event.button !== 0) return;
    view.setPointerCapture(event.pointerId);
    grip = pointIn(view, event).map((fraction, axis) => middle[axis] - fraction);
  },
  pointermove: (event) => grip && event.isPrimary && moveTo(pointIn(view, event).map((fraction, axis) => fraction + grip[axis])),
  lostpointercapture: () => (grip = null),
  keydown: (event) => {
    const way = WAYS[event.key];
    if (!way) return;
    event.preventDefault();
    moveTo(middle.map((fraction, axis) => fraction + KEY_STEP * way[axis]));
  },
});
size.oninput = () => moveTo(middle);
for (const control of document.querySelectorAll("[data-opens-framing]")) control.onclick = open;
onClick("framing-use", () => reframe(chosenFrame()));
onClick("framing-find", () => reframe(undefined));
onClick("framing-cancel", () => dialog.close());

session.on("step", ({ source }) => {
  const hasFrame = can(session.model, "frame");
  setShown("adjust-frame", hasFrame);
  setShown("cure-frame", hasFrame && source.unfamiliar);
  dialog.close();
});
