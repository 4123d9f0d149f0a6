"""What shows of each layer in a picture of objects."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from slotpaint.editing.layers.layer import Layer, of_kind
from slotpaint.editing.layers.objects.layer import ObjectLayer
from slotpaint.editing.layers.parts.layer import PartLayer
from slotpaint.editing.outlines import Outline, Outlines
from slotpaint.editing.psd import numbered
from slotpaint.imaging.framing import WHOLE_PICTURE
from slotpaint.model.cutouts import Cutout
from slotpaint.model.filters import blur, floats, resize
from slotpaint.model.portraits import Pixels
from slotpaint.model.transforms import scaled_shape

MASK_SIDE = 512
# A pixel of a person that no part claims goes to one within about this many pixels, or else to the last.
UNCLAIMED_REACH = 4
NEARBY_WEIGHT, LAST_WEIGHT = 0.05, 1e-4


class Visibility:
    def __init__(self, layers: Sequence[Layer], canvas: Pixels) -> None:
        self._layers = layers
        self._wholes = of_kind(ObjectLayer, layers)
        self._canvas = canvas
        self.outlines: dict[ObjectLayer, Cutout] = {}
        """Each object that has been drawn within the canvas, whatever covers it."""
        self._part_masks: dict[ObjectLayer, dict[str, Pixels]] = {}

    def set_parts(self, person: ObjectLayer, masks: Mapping[str, Pixels]) -> None:
        """Note the masks of a person's parts by concept, in that person's own picture."""
        shape = scaled_shape(person.picture.shape, min(2 * MASK_SIDE / max(person.picture.shape), 1))
        self._part_masks[person] = {concept: resize(mask, shape) for concept, mask in masks.items()}

    def name_of(self, layer: ObjectLayer) -> str:
        return numbered([each.category or each.concept for each in self._wholes])[self._wholes.index(layer)]

    def visible(self, shape: tuple[int, ...]) -> dict[Layer, Pixels]:
        """Return where each object and the background show."""
        left = np.full(shape[:2], 255, np.uint8)
        masks: dict[Layer, Pixels] = {}
        for layer in reversed(self._wholes):
            outline = self.outlines.get(layer)
            masks[layer] = np.minimum(resize(outline.whole_mask(), shape), left) if outline else np.zeros_like(left)
            left -= masks[layer]
        return masks | {layer: left for layer in self._wholes if layer.is_background}

    def _moved(self, mask: Pixels, person: ObjectLayer, shape: tuple[int, ...]) -> Pixels:
        """Take a mask from a person's own picture to the canvas, at this shape."""
        left, top, right, bottom = person.carried_along(WHOLE_PICTURE, self._canvas)
        left, right = (right, left) if person.adjustment.flip else (left, right)
        extent = (np.reshape(WHOLE_PICTURE, (2, 2)) - (left, top)) / (right - left, bottom - top) * mask.shape[::-1]
        how = Image.Transform.EXTENT, extent.ravel().tolist(), Image.Resampling.BILINEAR
        return np.asarray(Image.fromarray(mask).transform((shape[1], shape[0]), *how))

    def _shared_out(self, person: ObjectLayer, whole: Pixels) -> dict[Layer, Pixels]:
        parts = {part.concept: part for part in of_kind(PartLayer, self._layers) if part.parent == person.id}
        masks = {name: mask for name, mask in self._part_masks[person].items() if name in parts or not person.is_open}
        moved = (floats(self._moved(mask, person, whole.shape)) for mask in masks.values())
        weights = np.stack([mask + NEARBY_WEIGHT * blur(mask, UNCLAIMED_REACH) for mask in moved])
        weights[-1] += LAST_WEIGHT
        shares = np.diff((weights.cumsum(0) / weights.sum(0) * whole).round(), axis=0, prepend=0).astype(np.uint8)
        return {parts[name]: share for name, share in zip(masks, shares, strict=True) if name in parts}

    def masks(self) -> list[Image.Image]:
        """Return each layer's mask. With no background, the first object takes what is left."""
        masks = self.visible(scaled_shape(self._canvas.shape, min(MASK_SIDE / max(self._canvas.shape), 1)))
        masks[self._wholes[0]] += 255 - np.sum(list(masks.values()), 0, np.uint8)
        for person in self._part_masks:
            masks |= self._shared_out(person, masks[person])
        return [Image.fromarray(masks[layer]) for layer in self._layers]

    def stored(self) -> Outlines:
        """Return the outlines that an export carries. An object's label is its place in the prompt, from 1."""
        labels = np.zeros(self._canvas.shape[:2], np.uint8)
        numbers = {layer: self._layers.index(layer) + 1 for layer in self._wholes if layer in self.outlines}
        for layer, label in numbers.items():
            outline = self.outlines[layer]
            labels[outline.rows, outline.columns][outline.mask > 127] = label
        counts = Image.fromarray(labels).histogram()
        shown = {layer: label for layer, label in numbers.items() if counts[label]}

        def described(layer: ObjectLayer) -> Outline:
            own = self.outlines[layer]
            carried = [shown[each] for each in shown if each.id in layer.carries and self.outlines[each].touches(own)]
            return Outline(category=layer.category, carries=carried, is_scenery=layer.outline.is_scenery)

        return Outlines(labels, {label: described(layer) for layer, label in shown.items()})
