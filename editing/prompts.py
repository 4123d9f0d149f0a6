"""From what a user named to the slots that a model can draw."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

import torch
from PIL import Image
from torch import Tensor

from slotpaint.editing.framing import SQUARE
from slotpaint.editing.noticing import is_photograph
from slotpaint.editing.pictures import standardise
from slotpaint.editing.reading import Reading, read
from slotpaint.editing.references import FromConcept, FromLibrary, FromPicture, Placed, Point, Reference, Selector, Slot
from slotpaint.editing.shelves import DrawnShelves
from slotpaint.errors import InputError, within
from slotpaint.model.checkpoint import Checkpoint
from slotpaint.model.decoding import Prompt
from slotpaint.model.settings import ObjectSettings
from slotpaint.model.slate import Slate

MAX_SEED = 2**63 - 1
MAX_TEMPERATURE = 10.0
MAX_COMPONENT = 1000.0

Resolved = TypeVar("Resolved")


def stack(slots: Sequence[Slot]) -> Tensor:
    return torch.tensor([list(slot.vector) for slot in slots], dtype=torch.float32)


def check_index(index: int, count: int) -> int:
    if not 0 <= index < count:
        raise InputError("index", f"this picture's slots are numbered 0 to {count - 1}")
    return index


class Resolver(ABC, Generic[Resolved]):
    """Resolves one request's references, and gathers its warnings."""

    def __init__(self, checkpoint: Checkpoint, seed: int, temperature: float) -> None:
        if not 0 <= seed <= MAX_SEED:
            raise InputError("seed", f"must be from 0 to {MAX_SEED}")
        if not 0 <= temperature <= MAX_TEMPERATURE:
            raise InputError("temperature", f"must be from 0 to {MAX_TEMPERATURE:g}")
        self._checkpoint, self.seed, self.temperature = checkpoint, seed, temperature
        self.warnings: list[str] = []
        self.rng = random.Random(seed)

    @abstractmethod
    def resolve(self, reference: Reference) -> list[Resolved]: ...

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    @staticmethod
    def not_a_reference(given: object) -> TypeError:
        return TypeError(f"expected FromLibrary, FromConcept, FromPicture, Slot or Placed, not {type(given).__name__}")

    def resolve_all(self, field: str, references: Sequence[Reference], may_be_empty: bool = False) -> list[Resolved]:
        self.check_length(field, len(references), may_be_empty)
        slots = []
        for number, reference in enumerate(references):
            with within(f"{field}[{number}]"):
                slots += self.resolve(reference)
        self.check_length(field, len(slots), may_be_empty)
        return slots

    def checked_vector(self, slot: Slot) -> Tensor:
        size, fingerprint = self._checkpoint.settings.vector_size, self._checkpoint.fingerprint
        if slot.fingerprint not in (None, fingerprint):
            raise InputError("fingerprint", f"this vector is from other weights; the model's are {fingerprint}")
        if len(slot.vector) != size:
            raise InputError("vector", f"must have {size} numbers, not {len(slot.vector)}")
        if not all(abs(number) <= MAX_COMPONENT for number in slot.vector):
            raise InputError("vector", f"its numbers must be from -{MAX_COMPONENT:g} to {MAX_COMPONENT:g}")
        return stack([slot])[0]

    def check_length(self, field: str, length: int, may_be_empty: bool = False) -> None:
        most = self._checkpoint.settings.max_slots
        if length == 0 and not may_be_empty:
            raise InputError(field, "there would be no slots to draw; a prompt needs at least one")
        if length > most:
            raise InputError(field, f"a prompt has at most {most} slots, and this has {length}")


class Prompter(Resolver[Slot]):
    """For the families that draw from vectors. `photo_model` gives the name to suggest for a photograph."""

    def __init__(
        self,
        model: Slate,
        checkpoint: Checkpoint,
        shelves: DrawnShelves,
        seed: int = 0,
        temperature: float = 0.0,
        photo_model: Callable[[], str | None] = lambda: None,
    ) -> None:
        super().__init__(checkpoint, seed, temperature)
        self._model, self._shelves, self._photo_model = model, shelves, photo_model
        self.suggested_model: str | None = None
        self.frame = SQUARE
        """That of the picture whose fractions places are in."""

    def read(self, image: Image.Image, role: str = "picture") -> Reading:
        reading = read(self._model, standardise(image))
        if reading.misfit > self._checkpoint.misfit_limit:
            advice = "To edit other pictures, train a model with `slotpaint train FOLDER`."
            if is_photograph(reading.picture) and (name := self._photo_model()):
                self.suggested_model = name
                advice = f"For photographs of people, use the model `{name}`. {advice}"
            self.warn(
                f"This {role} is unlike those that the model was trained on, so edits may look wrong. "
                f"{self._checkpoint.description} {advice}"
            )
        return reading

    def slots_of(self, reading: Reading) -> list[Slot]:
        return [self._slot(vector) for vector in reading.vectors]

    def _slot(self, vector: Tensor, id: str | None = None) -> Slot:
        return Slot(vector.tolist(), self._shelves.built_in.concept_of(vector), id, self._checkpoint.fingerprint)

    def select(self, reading: Reading, selector: Selector | str) -> list[int]:
        """Indices into the reading's slots. A concept that the picture lacks gives none."""
        if isinstance(selector, str):
            selector = Selector(concept=selector)
        if selector.at is not None:
            return [reading.index_at(*selector.at)]
        if selector.index is not None:
            return [check_index(selector.index, len(reading.vectors))]
        concepts = self._shelves.built_in.within(selector.concept or "")
        return [index for index, slot in enumerate(self.slots_of(reading)) if slot.concept in concepts]

    def _moved(self, slots: Sequence[Slot], place: Point) -> list[Slot]:
        """Several keep their layout: they all stop where the first of them can go no further."""
        if not slots:
            return []
        centres = self._centres(slots)
        wanted = centres - centres.mean(0) + torch.tensor(place)
        if len(slots) > 1:
            short = self._centres(self._at(slots, wanted)) - wanted
            wanted += short.amax(0).clamp_min(0) + short.amin(0).clamp_max(0)
        return self._at(slots, wanted)

    def _centres(self, slots: Sequence[Slot]) -> Tensor:
        if not isinstance(self._checkpoint.settings, ObjectSettings):
            raise InputError("place", "only an object can be moved, in a model of objects such as scenes")
        centres = [self._model.centre_of(vector) for vector in stack(slots)]
        if None in centres:
            ground = slots[centres.index(None)].concept
            raise InputError("place", f"only an object can be moved, and this slot is the {ground}")
        return torch.tensor(centres)

    def _at(self, slots: Sequence[Slot], places: Tensor) -> list[Slot]:
        each = zip(slots, stack(slots), places.tolist(), strict=True)
        return [self._slot(self._model.moved(vector, (x, y)), slot.id) for slot, vector, (x, y) in each]

    def replacing(self, targets: Sequence[Slot], reference: Reference) -> list[Slot]:
        """One of several objects is replaced where it stands. A picture's only object comes with its own place."""
        if isinstance(reference, Placed):
            if reference.reference is None:
                return self._moved(targets, self.frame.inside(*reference.place))
            return self.resolve(reference)
        slots = self.resolve(reference)
        settings = self._checkpoint.settings
        if (
            len(targets) == len(slots) == 1
            and isinstance(settings, ObjectSettings)
            and settings.arrangement != "single"
        ):
            old, new = (self._model.centre_of(vector) for vector in stack([*targets, *slots]))
            if old and new and old != new:
                return self._moved(slots, old)
        return slots

    def resolve(self, reference: Reference) -> list[Slot]:
        match reference:
            case Placed(placed, place):
                if placed is None:
                    raise InputError("place", "say which slot goes there; a place alone moves an edit's target")
                return self._moved(self.resolve(placed), self.frame.inside(*place))
            case FromLibrary(id):
                return [self._shelves.slot(id)]
            case FromConcept(concept):
                return [self._shelves.slot(self._shelves.built_in.draw(concept, self.rng))]
            case FromPicture(image, selector):
                reading = self.read(image, "donor picture")
                return [self._slot(reading.vectors[index]) for index in self.select(reading, selector)]
            case Slot():
                return [replace(self._slot(self.checked_vector(reference)), id=reference.id)]
        raise self.not_a_reference(reference)

    def prompt(self, slots: Sequence[Slot]) -> Prompt:
        return Prompt(stack(slots), self.seed, self.temperature)
