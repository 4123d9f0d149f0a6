"""Draw a prompt of objects and a background into a picture, at that picture's own size."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from slotpaint.editing.cutouts.ground import SHAPE, ground_of
from slotpaint.editing.cutouts.items import Item, with_corrections
from slotpaint.editing.recolouring import recoloured
from slotpaint.imaging.pictures import on_white
from slotpaint.model.cutouts import Cutout, CutsOut, Layer, Sprite, union
from slotpaint.model.filters import enlarged_box, floats, light_of, resize
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.sprites import placed

MASK_SIDE = 512
MOST_CLOSE_UPS = 4
"""If no more objects than this are placed, each is outlined again from close by."""


class Rendering(NamedTuple):
    image: Image.Image
    layers: list[Cutout | None]
    """Each object where it now is, whatever covers it. It is None for one that lies outside the picture."""


def emptied(model: CutsOut, picture: Pixels, objects: Sequence[Cutout]) -> Pixels:
    """Return a picture without its objects."""
    return model.without(picture, objects, [], 0)


def _in_place(image: Image.Image, cutout: Cutout) -> Sprite:
    """Return an object as `image` shows it."""
    rows, columns = enlarged_box((cutout.rows, cutout.columns), cutout.picture.shape, image.size[::-1])
    pixels = np.array(image.crop((columns.start, rows.start, columns.stop, rows.stop)).convert("RGBA"))
    pixels[..., 3] = np.minimum(pixels[..., 3], resize(cutout.mask, pixels.shape))
    return Sprite(Image.fromarray(pixels), (columns.start, rows.start))


def _outline(sprite: Sprite | None, picture: Pixels, size: tuple[int, int]) -> Cutout | None:
    """Return where a sprite of a picture of `size` lies in that picture's reduced copy."""
    if sprite is None:
        return None
    left, top = sprite.corner
    box = np.s_[top : top + sprite.image.height, left : left + sprite.image.width]
    rows, columns = enlarged_box(box, size[::-1], picture.shape)
    if rows.start == rows.stop or columns.start == columns.stop:
        return None
    mask = resize(np.asarray(sprite.image.getchannel("A")), (rows.stop - rows.start, columns.stop - columns.start))
    return Cutout.of(picture, mask, rows.start, columns.start) if mask.any() else None


class Drawing:
    """A prompt, and the slot whose picture it is drawn into."""

    def __init__(self, items: Sequence[Item], frame: Item, removed: Sequence[Item] = ()) -> None:
        """`removed` are objects that may have corrected masks, besides those of `items`."""
        known = [*items, *removed]
        self.items = [item.fitted_in(frame.picture) if item.cutout else with_corrections(item, known) for item in items]
        self.frame = frame

    def reseed(self, seed: int) -> None:
        self.items = [item if item.cutout else replace(item, seed=seed or item.seed) for item in self.items]

    @property
    def background(self) -> Item | None:
        return next((item for item in self.items if item.cutout is None), None)

    @property
    def keeps_background(self) -> bool:
        return self.background is not None and self.background.picture is self.frame.picture

    @property
    def size(self) -> tuple[int, int]:
        return self.frame.upload.size if self.frame.upload else (self.frame.picture.shape[1], len(self.frame.picture))

    def _stays(self, item: Item) -> bool:
        return bool(item.cutout) and item.picture is self.frame.picture and self.keeps_background and not item.is_placed

    def _plate(self, model: CutsOut) -> Image.Image:
        """Return what lies behind the placed objects."""
        if (background := self.background) is None:
            return Image.new("RGBA", self.size)
        if background.is_fill:
            return Image.new("RGB", self.size, tuple(background.picture[0, 0].tolist()))
        stay = [item for item in self.items if self._stays(item)]
        staying = [item.cutout for item in stay if item.cutout]
        covered = [*staying, *(member for item in stay if not item.strokes for member in item.members)]
        removed = [cutout for cutout in background.objects() if not any(map(cutout.is_same, covered))]
        plate = background.upload or Image.fromarray(background.picture)
        if removed:
            plate = Image.fromarray(model.without(np.asarray(plate), removed, staying, background.seed))
        return (
            (plate if removed else plate.copy()) if self.keeps_background else ImageOps.fit(on_white(plate), self.size)
        )

    def _ground(self, item: Item, others: Sequence[Cutout | None]) -> Floats | None:
        """Return where an object's shadow may fall, or None if it casts none."""
        background = self.background
        is_plain = background is None or background.is_fill
        choices = (item.shadow, background.shadow if background else None, not is_plain)
        if not next(choice for choice in choices if choice is not None):
            return None
        ground = np.ones(SHAPE, np.float32)
        if background and not is_plain:
            own = Image.fromarray(ground_of(background.picture, background.floor and background.floor())).resize(
                background.picture.shape[1::-1]
            )
            ground = resize(np.asarray(ImageOps.fit(own, self.frame.picture.shape[1::-1])), SHAPE)
        return np.asarray(ground * (1 - floats(resize(union(self.frame.picture, filter(None, others)), SHAPE))))

    def _layer(self, item: Item, others: Sequence[Cutout | None]) -> Layer:
        background = self.background
        close = sum(len(each.members) or 1 for each in self.items if each.cutout and not self._stays(each))
        layer = item.layer(self.frame.picture, close <= MOST_CLOSE_UPS)
        # A colour has no light to take on, and the picture's own objects keep their pixels.
        is_relit = background and not background.is_fill and item.picture is not self.frame.picture
        light = light_of(background.picture) if background and is_relit else None
        return replace(layer, light=light, ground=self._ground(item, others))

    def render(self, model: CutsOut) -> Rendering:
        """Draw the picture. It is transparent where there is no background, or where that was so."""
        canvas = self._plate(model)
        objects = [item for item in self.items if item.cutout]
        layers = [item.cutout if self._stays(item) else None for item in objects]
        first = next((index for index, layer in enumerate(layers) if layer is None), len(layers))
        in_front = {index: _in_place(canvas, layer) for index, layer in enumerate(layers) if layer and index > first}
        for index, item in enumerate(objects[first:], first):
            sprites = (in_front[index],) if index in in_front else placed(self._layer(item, layers), self.size)
            layers[index] = layers[index] or _outline(sprites[-1], self.frame.picture, self.size)
            for image, corner in filter(None, sprites):
                if canvas.mode == "RGBA":
                    canvas.alpha_composite(image, corner)
                else:
                    canvas.paste(image, corner, image)
        if any(item.colour for item in self.items):
            for item, mask in zip(self.items, self._visible(layers, self.frame.picture.shape), strict=True):
                canvas = recoloured(canvas, mask, item.colour) if item.colour else canvas
        return Rendering(canvas, layers)

    def masks(self, layers: Sequence[Cutout | None]) -> list[Image.Image]:
        """Return where each slot shows, given its layers. With no background, the first slot takes what is left."""
        zoom = min(MASK_SIDE / max(self.frame.picture.shape), 1)
        shape = tuple(max(round(side * zoom), 1) for side in self.frame.picture.shape[:2])
        masks = self._visible(layers, shape)
        if self.background is None:
            masks[0] += 255 - np.sum(masks, 0, np.uint8)
        return list(map(Image.fromarray, masks))

    def _visible(self, layers: Sequence[Cutout | None], shape: tuple[int, ...]) -> list[Pixels]:
        left = np.full(shape[:2], 255, np.uint8)
        masks = []
        for layer in reversed(layers):
            masks.append(np.minimum(resize(layer.whole_mask(), shape), left) if layer else np.zeros_like(left))
            left -= masks[-1]
        return [masks.pop() if item.cutout else left for item in self.items]
