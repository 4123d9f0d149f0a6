"""Draw a prompt of objects and a background into a picture."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from slotpaint.editing.cutouts.items import Item, with_corrections
from slotpaint.editing.recolouring import recoloured
from slotpaint.editing.references import FILL_PREFIX
from slotpaint.imaging.pictures import on_white
from slotpaint.memory import strips
from slotpaint.model.cutouts import Cutout, CutsOut, Layer, Rendering, ScenePrompt, union
from slotpaint.model.decoding.batch import decode
from slotpaint.model.filters import fill, floats, levels, resize, with_enlarged_changes
from slotpaint.model.portraits import Pixels

MASK_SIDE = 512


def emptied(model: CutsOut, picture: Pixels, objects: Sequence[Cutout]) -> Pixels:
    """Return a picture without its objects."""
    [code] = model.generate([ScenePrompt(picture, objects, [])], decode)
    return model.render(code).pixels


def _covering(backdrop: Pixels, frame: Pixels) -> Pixels:
    """Return the middle of `backdrop`, cropped and resized to the shape of `frame`."""
    return np.array(ImageOps.fit(Image.fromarray(backdrop), frame.shape[1::-1]))


class Drawing:
    """A prompt, and the slot whose picture it is drawn into."""

    def __init__(self, items: Sequence[Item], frame: Item, removed: Sequence[Item] = ()) -> None:
        """`removed` are objects that may have corrected masks, besides those of `items`."""
        known = [*items, *removed]
        self.items = [item.fitted_in(frame.picture) if item.cutout else with_corrections(item, known) for item in items]
        self.frame = frame

    @property
    def background(self) -> Item | None:
        return next((item for item in self.items if item.cutout is None), None)

    @property
    def keeps_background(self) -> bool:
        return self.background is not None and self.background.picture is self.frame.picture

    def prompt(self, model: CutsOut) -> ScenePrompt:
        background = self.background
        frame = self.frame.picture
        objects: Sequence[Cutout] = ()
        if background is None:
            picture = np.zeros_like(frame)
        elif self.keeps_background:
            picture = frame
            objects = background.objects()
        else:
            picture = _covering(emptied(model, background.picture, background.objects()), frame)
        layers = []
        for item in self.items:
            if item.cutout:
                is_own = item.picture is frame
                stays = is_own and self.keeps_background and not item.is_placed
                # A colour has no light to take on, and the picture's own objects keep their pixels.
                relit = not is_own and background is not None and not background.id.startswith(FILL_PREFIX)
                layers.append(Layer(item.cutout, None if stays else item.bounds(frame), item.flip, relit))
        return ScenePrompt(picture, objects, layers, shadows=background is not None)

    def image(self, rendering: Rendering) -> Image.Image:
        """Return the finished picture, in which the slots have their new colours."""
        image = self._assembled(rendering)
        if any(item.colour for item in self.items):
            for item, mask in zip(self.items, self._visible(rendering.layers, rendering.pixels.shape), strict=True):
                if item.colour:
                    image = recoloured(image, mask, item.colour)
        return image

    def _assembled(self, rendering: Rendering) -> Image.Image:
        """Return the picture at its upload's size. It is transparent where there is no background, or that was so."""
        upload = self.frame.upload or Image.fromarray(self.frame.picture)
        covered = union(rendering.pixels, filter(None, rendering.layers))
        if self.background is None:
            premultiplied = Image.frombytes(
                "RGBa", covered.shape[::-1], np.dstack([rendering.pixels, covered]).tobytes()
            )
            return premultiplied.convert("RGBA").resize(upload.size, Image.Resampling.BICUBIC)
        before = np.asarray(on_white(upload))
        pixels = with_enlarged_changes(before, self.frame.picture, rendering.pixels)
        if upload.mode != "RGBA" or not self.keeps_background:
            return Image.fromarray(pixels)
        result = np.array(upload)
        untouched = (rendering.pixels == self.frame.picture).all(-1) & (covered == 0)
        alpha = floats(resize(np.asarray(upload.getchannel("A")), covered.shape))
        behind = resize(levels(fill(alpha, untouched)), result.shape)
        covered = resize(covered, result.shape)
        for rows in strips(result.shape):
            if not (changed := (pixels[rows] != before[rows]).any(-1)).any():
                continue
            drawn = floats(pixels[rows][changed])
            # A shadow on a transparent background is a faint black.
            opacity = np.maximum(floats(np.maximum(behind[rows], covered[rows])[changed]), 1 - drawn.min(-1))
            colours = 1 - (1 - drawn) / opacity.clip(1e-3)[:, None]
            result[rows][changed] = levels(np.column_stack([colours, opacity]))
        return Image.fromarray(result)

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
