"""The opening through which a picture shows, when it has a border or is cut to a circle. Around it is a plain matte."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from slotpaint.coordinates import Bounds
from slotpaint.imaging.framing import Frame
from slotpaint.imaging.pictures import size_within

Colour = tuple[int, int, int, int]
CLEAR: Colour = (255, 255, 255, 0)
# Windows are looked for at the first size, and measured at up to the second.
THUMBNAIL_SIDE = 128
MEASURED_SIDE = 2048
# A pixel is of the matte if no band differs by more levels than this, which allows for JPEG's noise.
TOLERANCE = 14
# The picture must meet the matte along this share of a window's outline. The rest may have the matte's colour.
OUTLINED = 0.6
# Where the background has the matte's colour, the subject must meet this share of a circle.
TOUCHED = 0.05
LEAST_AREA = 0.015


@dataclass(frozen=True)
class Window:
    """A rectangle with rounded corners, of which a circle is the extreme, in a picture's pixels."""

    box: Bounds
    radius: float
    matte: Colour

    def scaled(self, across: float, down: float) -> "Window":
        left, top, right, bottom = self.box
        box = left * across, top * down, right * across, bottom * down
        return replace(self, box=box, radius=self.radius * min(across, down))

    def in_view(self, frame: Frame, size: int) -> "Window":
        """Return the window in the pixels of `frame.view`."""
        left, top, right, bottom = self.box
        box = left - frame.left, top - frame.top, right - frame.left, bottom - frame.top
        return replace(self, box=box).scaled(size / frame.side, size / frame.side)

    def _offsets(self, size: tuple[int, int], inset: float = 0) -> list[NDArray[np.float32]]:
        """Return how far each column and each row is past the centres of the corners' arcs, or less than 0."""
        inner = max(self.radius, inset)
        centres = (np.arange(length, dtype=np.float32) + 0.5 for length in size)
        return [
            np.maximum(self.box[axis] + inner - at, at - self.box[axis + 2] + inner) for axis, at in enumerate(centres)
        ]

    def depth(self, size: tuple[int, int]) -> NDArray[np.float32]:
        """Return each pixel's distance from the outline, (height, width). It is negative outside."""
        x, y = self._offsets(size)
        beyond = np.hypot(x.clip(0), y.clip(0)[:, None]) + np.maximum(x.clip(max=0), y.clip(max=0)[:, None])
        return np.asarray(self.radius - beyond, np.float32)

    def unmatted(self, picture: Image.Image, inset: float = 1.5) -> Image.Image:
        """Return a picture in which the matte, and `inset` pixels of the rim, repeat the nearest pixel further in."""
        x, y = (offsets.clip(0) for offsets in self._offsets(picture.size, inset))
        excess = (1 - max(self.radius - inset, 0) / (np.hypot(x, y[:, None]) + 1e-6)).clip(0)
        columns, rows = (np.arange(length, dtype=np.float32) for length in picture.size)
        left, top, right, bottom = self.box
        columns = columns - excess * (x * np.sign(columns - (left + right) / 2))
        rows = rows[:, None] - excess * (y * np.sign(rows - (top + bottom) / 2))[:, None]
        maps = columns.astype(np.float32), rows.astype(np.float32)
        return Image.fromarray(
            cv2.remap(np.asarray(picture), *maps, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        )

    def around(self, edited: Image.Image, original: Image.Image, changed: Image.Image) -> Image.Image:
        """Lay the matte of `original` around `edited`. Its rim is drawn anew where the mask `changed` is set."""
        depth = self.depth(original.size)
        # The outline is known to about a pixel of the copy that it was measured on.
        slack = 1.5 * max(max(original.size) / MEASURED_SIDE, 1)
        if self.matte == CLEAR and original.mode == "RGBA":
            edited = edited.convert("RGBA")
            rim = Image.composite(original.getchannel("A"), Image.new("L", original.size, 255), _mask(depth < slack))
            edited.putalpha(ImageChops.multiply(edited.getchannel("A"), rim))
        else:
            matte = Image.new(edited.mode, edited.size, (*self.matte[:3], 255)[: len(edited.mode)])
            edited = Image.composite(edited, matte, _mask(depth + 0.5))
        return Image.composite(edited, original, ImageChops.multiply(changed, _mask(depth > -slack)))


def _mask(shares: NDArray[np.float32] | NDArray[np.bool_]) -> Image.Image:
    return Image.fromarray((shares.clip(0, 1) * np.float32(255)).round().astype(np.uint8))


def _reduced(picture: Image.Image, longest: int, resample: Image.Resampling) -> NDArray[np.uint8]:
    return np.asarray(picture.resize(size_within(picture, longest), resample).convert("RGBA"))


def _mattes(pixels: NDArray[np.uint8]) -> list[Colour]:
    """Return the colours that a matte could have: those that are common along the picture's edge."""
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]).astype(int)
    edge[edge[:, 3] < 128] = CLEAR
    mattes, least = list[Colour](), len(edge) / 8
    while len(edge) > least and len(mattes) < 2:
        [(colour, _)] = Counter(map(tuple, edge.tolist())).most_common(1)
        alike = np.abs(edge - colour).max(1) <= TOLERANCE
        mattes += [colour] * bool(alike.sum() > least)
        edge = edge[~alike & (alike.sum() > least / 4)]
    return mattes


def _showing(pixels: NDArray[np.uint8], matte: Colour) -> NDArray[np.uint8]:
    """Return 1 where a picture differs from its matte, leaving out specks."""
    lowest, highest = (np.array(matte) + step for step in (-TOLERANCE, TOLERANCE))
    differs = pixels[..., 3] >= 128 if matte == CLEAR else cv2.inRange(pixels, lowest, highest) == 0
    return np.asarray(cv2.morphologyEx(differs.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)), np.uint8)


def _outlined_share(window: Window, showing: NDArray[np.uint8], inset: float) -> float:
    """Return the share of a window's outline at which the picture shows, `inset` pixels inside it."""
    depth = window.depth((showing.shape[1], showing.shape[0]))
    rim = showing[np.abs(depth - inset) < 0.75]
    return float(rim.mean()) if rim.size else 0.0


def _fitted(pixels: NDArray[np.uint8], matte: Colour) -> Window | None:
    """Return the rounded rectangle or the circle around what is not matte, if the picture does end at it."""
    showing = _showing(pixels, matte)
    contours, _ = cv2.findContours(showing, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours or cv2.contourArea(outline := max(contours, key=cv2.contourArea)) < LEAST_AREA * showing.size:
        return None
    left, top, width, height = cv2.boundingRect(outline)
    corners = np.array([(x, y) for x in (left, left + width - 1) for y in (top, top + height - 1)])
    gap = np.linalg.norm(outline - corners, axis=-1).min()
    radius = min(float(gap) / (math.sqrt(2) - 1), width / 2, height / 2) if gap > 1.5 else 0.0
    (x, y), reach = cv2.minEnclosingCircle(outline)
    circle = Window((x + 0.5 - reach, y + 0.5 - reach, x + 0.5 + reach, y + 0.5 + reach), reach, matte)
    # The circle through a picture's four corners is no window.
    shapes = [circle] * (2 * reach < 1.1 * max(width, height))
    if radius or (height, width) != showing.shape:
        shapes.append(Window((left, top, left + width, top + height), radius, matte))
    inset = 1.5 + len(showing) / 500
    share, best = (
        max((_outlined_share(shape, showing, inset) - 0.02 * n, -n) for n, shape in enumerate(shapes))
        if shapes
        else (0, 0)
    )
    return shapes[-best] if share > OUTLINED else None


def find_windows(picture: Image.Image) -> list[Window]:
    """Return the windows that a picture seems to have. A round subject on a plain background looks like one too."""
    thumbnail = _reduced(picture, THUMBNAIL_SIDE, Image.Resampling.NEAREST)
    if not (mattes := [matte for matte in _mattes(thumbnail) if _fitted(thumbnail, matte)]):
        return []
    pixels = _reduced(picture, MEASURED_SIDE, Image.Resampling.BOX)
    fitted = filter(None, (_fitted(pixels, matte) for matte in mattes))
    return [window.scaled(picture.width / pixels.shape[1], picture.height / pixels.shape[0]) for window in fitted]


def inscribed_window(picture: Image.Image, frame: Frame) -> Window | None:
    """Return the circle inside a frame if the subject is cut off at it, though no background shows where it runs."""
    pixels = np.asarray(frame.view(picture, THUMBNAIL_SIDE, Image.Resampling.NEAREST).convert("RGBA"))
    red, green, blue, alpha = pixels[0, 0].tolist()
    box = frame.left, frame.top, frame.left + frame.side, frame.top + frame.side
    window = Window(box, frame.side / 2, CLEAR if alpha < 128 else (red, green, blue, alpha))
    small, showing = window.in_view(frame, THUMBNAIL_SIDE), _showing(pixels, window.matte)
    is_clear = not showing[small.depth((THUMBNAIL_SIDE, THUMBNAIL_SIDE)) < -2].any()
    return window if is_clear and _outlined_share(small, showing, 2) > TOUCHED else None
