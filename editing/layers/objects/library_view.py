"""A library of objects and backgrounds. For the parts of people, it borrows the library of portraits."""

import re

import numpy as np
from PIL import Image, ImageOps

from slotpaint.editing.layers.library_view import LayerLibraryView
from slotpaint.editing.layers.objects.kept_files import ObjectFiles
from slotpaint.editing.layers.objects.layer import ObjectLayer
from slotpaint.editing.layers.objects.people import People
from slotpaint.editing.placement import Geometry
from slotpaint.editing.references import FILL_PREFIX
from slotpaint.editing.work import Work
from slotpaint.imaging.pictures import shrink
from slotpaint.imaging.thumbnails import SIZE
from slotpaint.library.layers.file import BACKGROUND_CONCEPT, PERSON_PARTS
from slotpaint.library.layers.objects import ObjectLibrary
from slotpaint.library.objects import cell_named
from slotpaint.model.checkpoint import Checkpoint
from slotpaint.model.cutouts import Cutout, CutsOut
from slotpaint.model.filters import resize
from slotpaint.model.sprites import transparent

FILL_SIDE = 512


class ObjectLibraryView(LayerLibraryView):
    built_in: ObjectLibrary
    thumbnail_side = SIZE

    def __init__(
        self, name: str, library: ObjectLibrary, checkpoint: Checkpoint, work: Work, model: CutsOut, people: People
    ) -> None:
        super().__init__(name, library, checkpoint, ObjectFiles(model, library), work)
        self._model = model
        self._people = people

    def geometry(self) -> Geometry:
        return Geometry(self.built_in.grid, [BACKGROUND_CONCEPT])

    def _cell(self, concept: str) -> tuple[int, int] | None:
        return cell_named(concept) if self.built_in.grid else None

    def borrows(self, concept: str) -> bool:
        return concept in PERSON_PARTS and concept not in self.built_in.concepts

    def concept_in(self, id: str) -> str | None:
        concept = id.rpartition("-")[2]
        return concept if concept in PERSON_PARTS and id != concept and id not in self.built_in.concepts else None

    def holding(self, name: str) -> LayerLibraryView:
        return self._people.portraits().library if self.borrows(name) or self.concept_in(name) else self

    def _layer(self, id: str, small: bool = False) -> ObjectLayer:
        """A background of one colour has an id too."""
        if re.fullmatch(FILL_PREFIX + "[0-9a-f]{6}", id):
            picture = np.full((FILL_SIDE, FILL_SIDE, 3), list(bytes.fromhex(id[-6:])), np.uint8)
            vector = np.zeros(self._model.settings.slot_width, np.float32)
            return ObjectLayer(id=id, concept=BACKGROUND_CONCEPT, vector=vector, picture=picture)
        record, entry = found = self.built_in.find(id)
        picture, cutouts = self.built_in.picture(record)
        return ObjectLayer(
            id=id,
            concept=entry.concept,
            vector=found.vector,
            category=entry.category,
            picture=picture,
            cutout=cutouts[entry.number - 1] if entry.number else None,
            objects=lambda: cutouts,
        )

    def _thumbnail(self, id: str) -> Image.Image:
        layer = self._layer(id)
        if layer.cutout:
            return ImageOps.pad(Image.fromarray(transparent(layer.cutout)), (SIZE, SIZE), color=(0, 0, 0, 0))
        small = np.array(shrink(layer.source(), 2 * SIZE))
        masks = (resize(cutout.whole_mask(), small.shape) for cutout in layer.objects())
        objects = [Cutout.of(small, mask) for mask in masks if mask.any()]
        return ImageOps.fit(Image.fromarray(self._model.without(small, objects, [], 0)), (SIZE, SIZE))
