"""Turn an object or a background into a slot's file, and back."""

import numpy as np
from PIL import Image

from slotpaint.editing.layers.kept import LayerFiles
from slotpaint.editing.layers.layer import Layer
from slotpaint.editing.layers.objects.layer import ObjectLayer
from slotpaint.editing.slot_files import KEPT_PREFIX, SlotFile, checking
from slotpaint.editing.work import KeptSlot
from slotpaint.imaging.pictures import digest, read_picture, shrink
from slotpaint.library.layers.file import BACKGROUND_CONCEPT
from slotpaint.library.layers.objects import ObjectLibrary
from slotpaint.model.cutouts import Cutout, CutsOut
from slotpaint.model.filters import levels, light_of
from slotpaint.model.portraits import Floats
from slotpaint.model.sprites import transparent

KEPT_SIDE = 1024


def _file(image: Image.Image, id: str, concept: str, vector: Floats, category: str | None = None) -> SlotFile:
    """`image` is the slot's whole picture, with its mask as the alpha band."""
    picture, mask = np.array(image.convert("RGB")), np.array(image.getchannel("A"))
    numbers = {"vector": vector, "light": light_of(picture)}
    if concept != BACKGROUND_CONCEPT and mask.any():
        cutout = Cutout.of(picture, mask)
        picture[cutout.rows, cutout.columns] = transparent(cutout)[..., :3]
    return SlotFile.of(picture, mask, numbers, {}, id=id, concept=concept, category=category)


class ObjectFiles(LayerFiles):
    """Of its picture, an object keeps only the shape and the light's colour. A background has no objects left."""

    def __init__(self, model: CutsOut, library: ObjectLibrary) -> None:
        self._model = model
        self._library = library

    def listed_as(self, concept: str) -> str:
        """A concept that only an earlier library had becomes the first."""
        return concept if self._library.has_concept(concept) else self._library.concepts[0]

    def write(self, layer: Layer, suffix: str) -> SlotFile:
        assert isinstance(layer, ObjectLayer)
        picture = layer.picture if layer.cutout else self._model.without(layer.picture, layer.objects(), [], 0)
        mask = layer.finely().whole_mask() if layer.cutout else np.full(picture.shape[:2], 255, np.uint8)
        image = shrink(Image.fromarray(picture), KEPT_SIDE)
        image.putalpha(shrink(Image.fromarray(mask), KEPT_SIDE, Image.Resampling.BOX))
        return _file(image, KEPT_PREFIX + digest(image) + suffix, layer.concept, layer.vector, layer.category)

    def pared(self, slot: KeptSlot) -> SlotFile:
        return _file(read_picture(slot.picture).convert("RGBA"), slot.id, slot.concept, np.array(slot.vector))

    def read(self, file: SlotFile) -> ObjectLayer:
        """Return the slot on a plain picture, in the colour of its light."""
        header = file.header
        with checking():
            if max(header.size) > KEPT_SIDE or file.image.getbbox() is None:
                raise ValueError("its picture is too large, or it is empty")
            plain = Image.new("RGBA", header.size, (*levels(file.numbers["light"].reshape(3)).tolist(), 255))
            vector = file.numbers["vector"].reshape(self._model.settings.slot_width)
        slot = file.in_place()
        picture = np.array(Image.alpha_composite(plain, slot).convert("RGB"))
        cutout = None if header.concept == BACKGROUND_CONCEPT else Cutout.of(picture, np.asarray(slot.getchannel("A")))
        return ObjectLayer(
            id=header.id,
            concept=header.concept,
            vector=vector,
            category=header.category,
            picture=picture,
            cutout=cutout,
        )
