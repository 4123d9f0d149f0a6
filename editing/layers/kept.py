"""The layers that a user has kept from their own pictures."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from slotpaint.editing.adjustments import rgb_of
from slotpaint.editing.kept import Kept
from slotpaint.editing.layers.layer import Layer
from slotpaint.editing.slot_files import KEPT_PREFIX, SlotFile, colour_suffix
from slotpaint.editing.work import KeptSlot, Work
from slotpaint.errors import InputError, Unavailable
from slotpaint.imaging.colours import nearest_colour
from slotpaint.library.concepts import ConceptLibrary, Tile, TileFilter
from slotpaint.library.layers.build import colour_of
from slotpaint.model.checkpoint import Checkpoint
from slotpaint.model.portraits import Floats


class LayerFiles(ABC):
    """Turns a family's layers into slots' files, and back."""

    @abstractmethod
    def write(self, layer: Layer, suffix: str) -> SlotFile:
        """Return a layer's file. The same layer with the same `suffix` always gets the same id."""

    @abstractmethod
    def read(self, file: SlotFile) -> Layer: ...

    @abstractmethod
    def pared(self, slot: KeptSlot) -> SlotFile:
        """Return the file of a slot that was stored with its whole picture."""

    @abstractmethod
    def listed_as(self, concept: str) -> str | None:
        """Return the present name of the concept that a layer was kept under, or None if it can have none."""

    def styled(self, tile: Tile, vector: Floats) -> Tile:
        """Return a tile with any tags and colour that the model gives to its vector."""
        return tile


class KeptLayers(Kept):
    def __init__(
        self, work: Work, name: str, library: ConceptLibrary, checkpoint: Checkpoint, files: LayerFiles
    ) -> None:
        super().__init__(work, name, library)
        self._width = checkpoint.settings.slot_width
        self._fingerprint = checkpoint.fingerprint
        self._files = files
        self._derived: tuple[object, list[tuple[Tile, KeptSlot]]] = None, []
        self._vectors: dict[str, Floats | None] = {}

    def _fits(self, slot: KeptSlot) -> bool:
        return len(slot.vector) >= (self._width if slot.fingerprint == self._fingerprint else 1)

    def _pare(self, slot: KeptSlot) -> KeptSlot:
        return replace(slot, picture=self._files.pared(slot).png())

    def _with_tiles(self) -> list[tuple[Tile, KeptSlot]]:
        if (slots := self._sound()) is not (derived := self._derived)[0]:
            named = ((slot, concept) for slot in slots if (concept := self._files.listed_as(slot.concept)))
            self._derived = derived = slots, [(self._tile(slot, concept), slot) for slot, concept in named]
        return derived[1]

    def _tile(self, slot: KeptSlot, concept: str) -> Tile:
        """A vector tells the tags, but not the colour: the slot may have been kept in another."""
        tile = Tile(slot.id, concept, slot.colour, kept=True)
        if slot.fingerprint != self._fingerprint:
            return tile
        return replace(self._files.styled(tile, np.array(slot.vector[: self._width], np.float32)), colour=slot.colour)

    def tiles(self) -> list[Tile]:
        return [tile for tile, _ in self._with_tiles()]

    def is_named_after(self, key: str) -> bool:
        """Return whether an id tells everyone the digest of this upload, as those that earlier releases gave do."""
        return any(slot.id.startswith(f"{KEPT_PREFIX}{key}-") for slot in self._sound())

    def layer(self, id: str, file: SlotFile | None = None) -> Layer:
        """Return a kept layer. With its `file`, it need not be stored."""
        return replace(self._files.read(file or self.file(id)), id=id)

    def _vector(self, slot: KeptSlot) -> Floats | None:
        """Return a slot's vector, from its file unless it is stored just as these weights give it."""
        if slot.fingerprint == self._fingerprint and len(slot.vector) == self._width:
            return np.array(slot.vector, np.float32)
        try:
            vector = self.layer(slot.id).vector
            self._update(replace(self.find(slot.id), fingerprint=self._fingerprint, vector=vector.tolist()))
        except Unavailable:
            raise
        except InputError:
            return None
        return vector

    def searchable(self, only: TileFilter) -> list[tuple[Tile, Floats]]:
        """Return the tiles that pass a filter and that these weights can read, with their vectors."""
        pairs = [(tile, slot) for tile, slot in self._with_tiles() if only(tile)]
        self._vectors |= {slot.id: self._vector(slot) for _, slot in pairs if slot.id not in self._vectors}
        return [(tile, vector) for tile, _ in pairs if (vector := self._vectors[tile.id]) is not None]

    def keep(self, layer: Layer, colour: str | None) -> Tile:
        """Store a layer, perhaps in another colour. Keeping the same one twice stores it once."""
        file = self._files.write(layer, colour_suffix(colour))
        file = file.recoloured(colour) if colour else file
        pixels = np.asarray(file.image)
        tile = Tile(file.header.id, layer.concept, colour_of(pixels[..., :3], pixels[..., 3]), kept=True)
        if (styled := self._files.styled(tile, layer.vector)).tags:
            tile = replace(styled, colour=nearest_colour(rgb_of(colour))) if colour else styled
        x, y = (np.add(file.header.corner, np.divide(file.image.size, 2)) / file.header.size).tolist()
        slot = KeptSlot(tile.id, self._fingerprint, tile.concept, tile.colour, x, y, layer.vector.tolist(), file.png())
        self._work.keep(self._name, slot)
        return tile
