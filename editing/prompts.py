"""Resolve a request's references into slots. This is the part that every kind of model shares."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, TypeVar

import torch
from PIL import Image
from torch import Tensor

from slotpaint.editing.adjustments import Adjustment, no_effect
from slotpaint.editing.references import Adjusted, Placed, Reference, Slot
from slotpaint.editing.results import Result
from slotpaint.errors import InputError, within
from slotpaint.imaging.masks import mask_area
from slotpaint.imaging.pictures import inherit, losses_of
from slotpaint.model.checkpoint import Checkpoint
from slotpaint.validation import as_whole

MAX_SEED = 2**63 - 1
MAX_TEMPERATURE = 10.0
MAX_COMPONENT = 1000.0

Resolved = TypeVar("Resolved")


def stack(slots: Sequence[Slot]) -> Tensor:
    """Return the slots' vectors as (slots, vector_size)."""
    return torch.tensor([list(slot.vector) for slot in slots], dtype=torch.float32)


def with_masks(slots: Sequence[Slot], masks: Sequence[Image.Image]) -> list[Slot]:
    """Return copies of the slots with these masks and their areas."""
    return [replace(slot, mask=mask, area=mask_area(mask)) for slot, mask in zip(slots, masks, strict=True)]


def check_index(index: int, count: int) -> int:
    if not 0 <= index < count:
        raise InputError("index", f"this picture's slots are numbered 0 to {count - 1}")
    return index


class Resolver(ABC, Generic[Resolved]):
    """Resolves one request's references into slots, and collects its warnings."""

    def __init__(self, checkpoint: Checkpoint, seed: int, temperature: float) -> None:
        if not (isinstance(seed := as_whole(seed), int) and 0 <= seed <= MAX_SEED):
            raise InputError("seed", f"must be a whole number from 0 to {MAX_SEED}")
        if not 0 <= temperature <= MAX_TEMPERATURE:
            raise InputError("temperature", f"must be from 0 to {MAX_TEMPERATURE:g}")
        self._checkpoint = checkpoint
        self.seed = seed
        self.temperature = temperature
        self.warnings: list[str] = []
        self.rng = random.Random(seed)
        self.targets: Sequence[Resolved] | None = None
        """The slots that an edit's target picked, if the request has a target."""

    @abstractmethod
    def resolve(self, reference: Reference) -> list[Resolved]:
        """Return the slots that a reference names, which may be none or several."""

    def warn(self, *warnings: str) -> None:
        self.warnings += [warning for warning in warnings if warning not in self.warnings]

    def ignored(self, fields: Sequence[str], reason: str) -> None:
        for field in fields:
            self.warn(no_effect(field, reason))

    def inner(self, outer: Placed | Adjusted) -> list[Resolved]:
        """Resolve what is placed or adjusted, which is the edit's target if nothing is named."""
        asked = outer.given
        if outer.reference is None and self.targets is None:
            field = next(iter(asked), "place")
            raise InputError(field, "say which slot goes there or is changed, or give a target to apply this to")
        slots = list(self.targets or ()) if outer.reference is None else self.resolve(outer.reference)
        if not slots:
            self.ignored(asked, "the picture has no such slot")
        return slots

    def without_movement(self, adjustment: Adjustment) -> Adjustment:
        """Return what applies to a background of an adjustment, and warn of the rest."""
        self.ignored(adjustment.movement, "a background cannot be moved")
        return adjustment.unmoved()

    def result(self, model: str, image: Image.Image, slots: list[Slot], source: Image.Image | None = None) -> Result:
        """Make a result with this request's seed, temperature and warnings.

        The image's metadata gives way to the resolution and the colour space of the `source` that it is an edit of.
        """
        for loss in losses_of(source):
            self.warn(loss)
        inherit(image, source)
        fingerprint, id = self._checkpoint.fingerprint, self._checkpoint.model_id
        return Result(image, slots, model, fingerprint, self.seed, self.temperature, self.warnings, model_id=id)

    @staticmethod
    def not_a_reference(given: object) -> TypeError:
        name = type(given).__name__
        return TypeError(f"expected FromLibrary, FromConcept, FromPicture, Slot, Placed or Adjusted, not {name}")

    def resolve_all(self, field: str, references: Sequence[Reference], may_be_empty: bool = False) -> list[Resolved]:
        """Resolve a whole prompt and check its length. Errors name the request's `field`."""
        self.check_length(field, len(references), may_be_empty)
        slots = []
        for number, reference in enumerate(references):
            with within(f"{field}[{number}]"):
                slots += self.resolve(reference)
        self.check_length(field, len(slots), may_be_empty)
        return slots

    def checked_vector(self, slot: Slot) -> Tensor:
        """Return a slot's vector, (vector_size,), after checking that this model can use it."""
        size = self._checkpoint.settings.vector_size
        fingerprint = self._checkpoint.fingerprint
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
