"""Draw one prompt of objects into a picture, at that picture's own size."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import scipy
from PIL import Image, ImageOps

from slotpaint.editing.layers.layer import Prompt, of_kind
from slotpaint.editing.layers.objects.layer import ObjectLayer, with_corrections
from slotpaint.editing.layers.objects.people import People
from slotpaint.editing.layers.objects.plates import plate_of
from slotpaint.editing.layers.objects.visibility import Visibility
from slotpaint.editing.layers.parts.layer import PartLayer
from slotpaint.editing.layers.resolver import LayerResolver
from slotpaint.editing.psd import NamedSprite, masked_sprite
from slotpaint.editing.recolouring import recoloured
from slotpaint.imaging.pictures import on_white
from slotpaint.model.cutouts import Cutout, CutsOut, PlacedCutout, Sprite, union
from slotpaint.model.filters import enlarged_box, floats, light_of, resize
from slotpaint.model.portraits import Floats, Pixels
from slotpaint.model.sprites import GROUND_SHAPE, as_array, ground_of, placed

MOST_CLOSE_UPS = 4
"""If no more objects than this are placed, each is outlined again from close by."""


def _in_place(image: Image.Image, cutout: Cutout) -> Sprite:
    """Return an object as `image` shows it."""
    rows, columns = enlarged_box((cutout.rows, cutout.columns), cutout.picture.shape, image.size[::-1])
    pixels = as_array(image.crop((columns.start, rows.start, columns.stop, rows.stop)).convert("RGBA"))
    pixels[..., 3] = np.minimum(pixels[..., 3], resize(cutout.mask, pixels.shape))
    return Sprite(Image.fromarray(pixels), (columns.start, rows.start))


def _lay(image: Image.Image, sprites: Sequence[Sprite | None]) -> None:
    for sprite, corner in filter(None, sprites):
        if image.mode == "RGBA":
            image.alpha_composite(sprite, corner)
        else:
            image.paste(sprite, corner, sprite)


def _outline(sprite: Sprite, picture: Pixels, size: tuple[int, int]) -> Cutout | None:
    """Return where a sprite of a picture of `size` lies in that picture's reduced copy."""
    left, top = sprite.corner
    box = np.s_[top : top + sprite.image.height, left : left + sprite.image.width]
    rows, columns = enlarged_box(box, size[::-1], picture.shape)
    if rows.start == rows.stop or columns.start == columns.stop:
        return None
    mask = resize(np.asarray(sprite.image.getchannel("A")), (rows.stop - rows.start, columns.stop - columns.start))
    return Cutout.of(picture, mask, rows.start, columns.start) if mask.any() else None


def _coloured(image: Image.Image, layer: ObjectLayer) -> Image.Image:
    """Return a picture of one layer alone with that layer's recolouring."""
    if not (colour := layer.adjustment.colour):
        return image
    return recoloured(image, np.asarray(image.convert("RGBA").getchannel("A")), colour)


class Drawing:
    """It is drawn once, by `flattened` or by `layered`."""

    def __init__(self, model: CutsOut, people: People, resolver: LayerResolver, prompt: Prompt) -> None:
        self._model, self._people, self._resolver, self._shown = model, people, resolver, prompt.shown
        self.canvas, *known = of_kind(ObjectLayer, [prompt.canvas, *prompt.layers, *prompt.shown])
        self.size = self.canvas.full_picture().size

        def prepared(layer: ObjectLayer) -> ObjectLayer:
            if layer.cutout:
                return layer.fitted_in(self.canvas.picture)
            return replace(with_corrections(layer, known), seed=resolver.seed or layer.seed)

        self.layers = [prepared(layer) if isinstance(layer, ObjectLayer) else layer for layer in prompt.layers]
        self._objects = [layer for layer in of_kind(ObjectLayer, self.layers) if layer.cutout]
        self._background = next((layer for layer in of_kind(ObjectLayer, self.layers) if not layer.cutout), None)
        self.keeps_background = self._background is not None and self._background.picture is self.canvas.picture
        self.visibility = Visibility(self.layers, self.canvas.picture)
        self._staying = [
            layer
            for layer in self._objects
            if self.keeps_background and layer.picture is self.canvas.picture and not layer.is_placed
        ]
        self._outlines = self.visibility.outlines
        self._outlines |= {layer: layer.cutout for layer in self._staying if layer.cutout}

    def _retouched(self, person: ObjectLayer, cutout: Cutout, picture: Image.Image, is_changed: bool = False) -> Cutout:
        """Draw the prompt's parts of a person into their `picture`, and return their new outline."""
        parts, how = self._parts(person), {"is_changed": is_changed, "is_moved": person not in self._staying}
        cutout, masks = self._people.retouch(self._resolver, person, cutout, picture, parts, self._shown, **how)
        self.visibility.set_parts(person, masks)
        return cutout

    def _parts(self, person: ObjectLayer) -> list[PartLayer]:
        return [part for part in of_kind(PartLayer, self.layers) if part.parent == person.id]

    def _plate(self) -> Image.Image:
        """Return what lies behind the placed objects. It is transparent where there is no background."""
        if (background := self._background) is None:
            return Image.new("RGBA", self.size)
        if background.is_fill:
            return Image.new("RGB", self.size, tuple(background.picture[0, 0].tolist()))
        staying = [self._outlines[layer] for layer in self._staying]
        covered = [*staying, *(member for layer in self._staying if not layer.outlined for member in layer.members)]
        removed = [cutout for cutout in background.objects() if not any(map(cutout.is_same, covered))]
        plate = plate_of(self._model, background, removed, staying)
        if not self.keeps_background:
            return ImageOps.fit(on_white(plate), self.size)
        for earlier, person in enumerate(filter(self._parts, self._staying)):
            nearer = self._people.among(self._staying[self._staying.index(person) + 1 :])
            in_front = [_in_place(plate, self._outlines[other]) for other in nearer]
            self._outlines[person] = self._retouched(person, self._outlines[person], plate, bool(removed or earlier))
            _lay(plate, in_front)
        return plate

    def _ground(self, layer: ObjectLayer) -> Floats | None:
        """Return where an object's shadow may fall, or None if it casts none."""
        background, picture = self._background, self.canvas.picture
        is_plain = background is None or background.is_fill
        choices = (layer.shadow, background.shadow if background else None, not is_plain)
        if not next(choice for choice in choices if choice is not None):
            return None
        ground = np.ones(GROUND_SHAPE, np.float32)
        if background and not is_plain:
            own = Image.fromarray(ground_of(background.picture, background.floor and background.floor()))
            fitted = ImageOps.fit(own.resize(background.picture.shape[1::-1]), picture.shape[1::-1])
            ground = resize(np.asarray(fitted), GROUND_SHAPE)
        return np.asarray(ground * (1 - floats(resize(union(picture, self._outlines.values()), GROUND_SHAPE))))

    def _finely(self, layer: ObjectLayer) -> Cutout:
        count = sum(len(each.members) or 1 for each in self._objects if each not in self._staying)
        return layer.finely(count <= MOST_CLOSE_UPS)

    def _placed(self, layer: ObjectLayer) -> tuple[Sprite | None, Sprite | None]:
        """Return the shadow of an object that does not stay as it is, and the object."""
        background, picture = self._background, self.canvas.picture
        cutout, original = self._finely(layer), layer.upload
        if self._parts(layer):
            cutout = self._retouched(layer, cutout, original := layer.full_picture().copy())
        # A colour has no light to take on, and the picture's own objects keep their pixels.
        is_relit = background and not background.is_fill and layer.picture is not picture
        light = light_of(background.picture) if background and is_relit else None
        bounds = layer.carried_along(cutout.bounds, picture)
        how = PlacedCutout(cutout, bounds, original, layer.adjustment.flip, light, self._ground(layer))
        shadow, sprite = placed(how, self.size)
        if sprite and (outline := _outline(sprite, picture, self.size)):
            self._outlines[layer] = outline
        return shadow, sprite

    def flattened(self) -> Image.Image:
        with ThreadPoolExecutor(1) as worker:
            # Filling a hole takes one core, so the other finds the objects' edges, which their scenes then remember.
            worker.map(self._finely, [layer for layer in self._objects if layer not in self._staying])
            image = self._plate()
        first = next((index for index, each in enumerate(self._objects) if each not in self._staying), None)
        laid = [] if first is None else self._objects[first:]
        in_front = {layer: _in_place(image, self._outlines[layer]) for layer in laid if layer in self._staying}
        for layer in laid:
            _lay(image, [in_front[layer]] if layer in in_front else self._placed(layer))
        if coloured := [layer for layer in of_kind(ObjectLayer, self.layers) if layer.adjustment.colour]:
            masks = self.visibility.visible(self.canvas.picture.shape)
            for layer in coloured:
                image = recoloured(image, masks[layer], layer.adjustment.colour or "")
        return image

    def _own_shadows(self, plate: Image.Image, changed: Pixels, cutouts: Sequence[Cutout]) -> Iterator[Sprite | None]:
        """Share out what `changed` around objects when they were taken out. The nearest one gets each pixel."""
        owners = np.zeros(self.canvas.picture.shape[:2], np.uint8)
        for number, cutout in enumerate(cutouts, 1):
            owners[cutout.rows, cutout.columns][cutout.mask > 0] = number
        nearest = scipy.ndimage.distance_transform_edt(owners == 0, return_distances=False, return_indices=True)
        owners = np.asarray(Image.fromarray(owners[tuple(nearest)]).resize(self.size, Image.Resampling.NEAREST))
        for sprite, (left, top) in (_in_place(plate, cutout) for cutout in cutouts):
            changed[top : top + sprite.height, left : left + sprite.width][np.asarray(sprite)[..., 3] == 255] = 0
        return (masked_sprite(plate, changed * (owners == number)) for number in range(1, len(cutouts) + 1))

    def layered(self) -> Iterator[NamedSprite]:
        """Yield the background without any object, and then each object with its shadow, from back to front."""
        plate = behind = self._plate()
        if background := self._background:
            staying = [self._outlines[layer] for layer in self._staying]
            if staying:
                behind = Image.fromarray(self._model.without(as_array(plate), staying, [], background.seed))
            yield NamedSprite(background.concept, Sprite(_coloured(behind, background), (0, 0)))
            if staying:
                same = cv2.inRange(cv2.absdiff(as_array(plate), as_array(behind)), (0,) * 4, (0,) * 4)
                changed = 255 - np.asarray(same, np.uint8)
                shadows = self._own_shadows(_coloured(plate, background), changed, staying)
                for layer, shadow in zip(self._staying, shadows, strict=True):
                    yield NamedSprite(f"{self.visibility.name_of(layer)} shadow", shadow)
        for layer in self._objects:
            stays = layer in self._staying
            shadow, sprite = (None, _in_place(plate, self._outlines[layer])) if stays else self._placed(layer)
            name = self.visibility.name_of(layer)
            yield NamedSprite(f"{name} shadow", shadow)
            yield NamedSprite(name, sprite and sprite._replace(image=_coloured(sprite.image, layer)))
