"""Complete a partial prompt: the completer predicts the missing slots, and the nearest library slots are used."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from slotpaint.editing.references import FromLibrary, Slot
from slotpaint.errors import InputError
from slotpaint.library.file import LibraryFile
from slotpaint.library.index import SlotIndex
from slotpaint.library.objects import library_for
from slotpaint.model.completion.completer import FILE, LOOK, load_completer
from slotpaint.model.interface import Completable, Movable


class Completion:
    """Completes prompts from the model's original library, so rebuilding and kept slots never change a result."""

    def __init__(self, folder: Path, model: Completable, fingerprint: str) -> None:
        self._model = model
        self._completer = load_completer(folder, fingerprint)
        self._library = library_for(LibraryFile.load(folder), model)
        stored = self._library.stored
        entries = [entry for entry in stored.entries if entry.listed]
        vectors = stored.vectors[[entry.listed for entry in stored.entries]]
        concepts = [entry.concept for entry in entries]
        if set(model.groups_of(vectors, concepts)) != set(self._completer.settings.groups):
            raise InputError("model", f"{folder / FILE} was fitted to another library")
        groups, elements = self._elements(vectors, concepts)
        members = [(groups == group).nonzero()[:, 0] for group in range(len(self._completer.settings.groups))]
        self._ids = [[entries[row].id for row in rows.tolist()] for rows in members]
        self._indexes = [SlotIndex(self._completer.parts(elements[rows])[1], LOOK) for rows in members]
        behind = model.scene.backgrounds if isinstance(model, Movable) else []
        self._backgrounds = [group for group, name in enumerate(self._completer.settings.groups) if name in behind]

    def _elements(self, vectors: Tensor, concepts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Return each slot's group, (slots,), and the slots as the completer's set elements, (slots, features)."""
        known = {name: number for number, name in enumerate(self._completer.settings.groups)}
        groups = torch.tensor([known.get(name, 0) for name in self._model.groups_of(vectors, concepts)]).long()
        return groups, self._completer.elements(groups, vectors, self._model.centres(vectors))

    def missing(self, given: Tensor, seed: int) -> list[FromLibrary | Slot]:
        """Return the slots to add to a prompt of vectors (slots, vector_size)."""
        groups, elements = self._elements(given, [self._library.concept_of(vector) for vector in given])
        room = self._model.settings.max_slots - len(given)
        generator = torch.Generator().manual_seed(seed)
        scores, looks, centres = self._completer.parts(self._completer.sample(elements, room, generator))
        used = Counter(groups.tolist())
        added = list[FromLibrary | Slot]()
        # Every scene has its backgrounds, even one with more objects than the completer has seen.
        wanted = {int(group) for group in scores.argmax(1)}
        for lacking in [group for group in self._backgrounds if not used[group] and group not in wanted][:room]:
            used[lacking] += 1
            added.append(FromLibrary(random.Random(f"{seed} {lacking}").choice(self._ids[lacking])))
        # The most confident go first, and no group gets more slots than any training picture has of it.
        for new in scores.amax(1).argsort(descending=True).tolist()[: room - len(added)]:
            choices = scores[new].argsort(descending=True).tolist()
            group = next((choice for choice in choices if used[choice] < self._completer.settings.most[choice]), None)
            if group is not None:
                used[group] += 1
                added.append(self._snapped(group, looks[new], centres[new]))
        return added

    def _snapped(self, group: int, look: Tensor, centre: Tensor) -> FromLibrary | Slot:
        """Return the library slot of `group` that is nearest to a predicted look, moved to `centre` if it can be."""
        [(row, _)] = self._indexes[group].search(look, 1)
        id = self._ids[group][row]
        vector = self._library.find(id)[1]
        x, y = centre.tolist()
        if isinstance(self._model, Movable) and self._model.centre_of(vector):
            return Slot(self._model.moved(vector, (x, y)).tolist(), id=id)
        return FromLibrary(id)
