"""Finish a partial prompt: the completer imagines the missing slots, and the library has the nearest real ones."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from slotpaint.editing.references import FromLibrary, Slot
from slotpaint.errors import InputError
from slotpaint.library.concepts import Library
from slotpaint.library.file import LibraryFile
from slotpaint.library.index import SlotIndex
from slotpaint.library.objects import library_for
from slotpaint.model.completion.completer import FILE, LOOK, load_completer
from slotpaint.model.interface import Completable, Movable


class Completion:
    """It draws on the library that came with the model, so rebuilding and kept slots do not change a seed's result."""

    def __init__(self, folder: Path, model: Completable, fingerprint: str) -> None:
        self._model = model
        self._completer = load_completer(folder, fingerprint)
        self._library: Library = library_for(LibraryFile.load(folder), model)
        stored = self._library.stored
        rows = [row for row, entry in enumerate(stored.entries) if entry.listed]
        vectors = stored.vectors[rows]
        concepts = [stored.entries[row].concept for row in rows]
        if set(model.groups_of(vectors, concepts)) != set(self._completer.settings.groups):
            raise InputError("model", f"{folder / FILE} was fitted to another library")
        groups, elements = self._elements(vectors, concepts)
        members = [(groups == group).nonzero()[:, 0] for group in range(len(self._completer.settings.groups))]
        self._ids = [[stored.entries[rows[member]].id for member in some.tolist()] for some in members]
        self._indexes = [SlotIndex(self._completer.parts(elements[some])[1], LOOK) for some in members]

    def _elements(self, vectors: Tensor, concepts: Sequence[str]) -> tuple[Tensor, Tensor]:
        known = {name: number for number, name in enumerate(self._completer.settings.groups)}
        groups = torch.tensor([known.get(name, 0) for name in self._model.groups_of(vectors, concepts)]).long()
        return groups, self._completer.elements(groups, vectors, self._model.centres(vectors))

    def missing(self, given: Tensor, seed: int) -> list[FromLibrary | Slot]:
        """What a prompt of vectors (slots, vector_size) lacks."""
        groups, elements = self._elements(given, [self._library.concept_of(vector) for vector in given])
        room = self._model.settings.max_slots - len(given)
        generator = torch.Generator().manual_seed(seed)
        scores, looks, centres = self._completer.parts(self._completer.sample(elements, room, generator))
        used = Counter(groups.tolist())
        added = list[FromLibrary | Slot]()
        # The surest go first, and no group gets more than any picture has of it.
        for new in scores.amax(1).argsort(descending=True).tolist():
            choices = scores[new].argsort(descending=True).tolist()
            group = next((each for each in choices if used[each] < self._completer.settings.most[each]), None)
            if group is not None:
                used[group] += 1
                added.append(self._snapped(group, looks[new], centres[new]))
        return added

    def _snapped(self, group: int, look: Tensor, centre: Tensor) -> FromLibrary | Slot:
        [(row, _)] = self._indexes[group].search(look, 1)
        id = self._ids[group][row]
        vector = self._library.find(id)[1]
        (x, y) = centre.tolist()
        if isinstance(self._model, Movable) and self._model.centre_of(vector):
            return Slot(self._model.moved(vector, (x, y)).tolist(), id=id)
        return FromLibrary(id)
