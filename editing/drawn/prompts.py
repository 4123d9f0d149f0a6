"""Resolve references into the vectors that a drawing model draws from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import torch
from PIL import Image
from torch import Tensor

from slotpaint.coordinates import Point
from slotpaint.editing.adjustments import Adjustment
from slotpaint.editing.drawn.finding import Finder
from slotpaint.editing.drawn.library_view import DrawnLibraryView
from slotpaint.editing.drawn.reading import Reading, reframed
from slotpaint.editing.prompts import Resolver, check_index, stack
from slotpaint.editing.references import (
    Adjusted,
    FromConcept,
    FromLibrary,
    FromPicture,
    Placed,
    Reference,
    Selector,
    Slot,
    adjustment_of,
    innermost,
    plain_selector,
)
from slotpaint.errors import InputError
from slotpaint.imaging.framing import SQUARE
from slotpaint.imaging.inputs import Picture, as_picture, frame_of
from slotpaint.model.checkpoint import Checkpoint
from slotpaint.model.interface import DrawingModel, Movable

UNFAMILIAR = "is unlike those that the model was trained on, so edits may look wrong."
FRAME_OR_TRAIN = (
    "If it shows such a picture, set its frame around that. "
    "For another kind of picture, train a model with `slotpaint train FOLDER`."
)


class DrawnResolver(Resolver[Slot]):
    """The resolver of a drawing model. `suggest` returns the name of a model that fits an unfamiliar picture."""

    def __init__(
        self,
        model: DrawingModel,
        checkpoint: Checkpoint,
        library: DrawnLibraryView,
        seed: int = 0,
        temperature: float = 0.0,
        finder: Finder | None = None,
        suggest: Callable[[Image.Image, bool], str | None] = lambda *_: None,
    ) -> None:
        super().__init__(checkpoint, seed, temperature)
        self._model = model
        self._library = library
        self._finder = finder or Finder(model, library.built_in, checkpoint.misfit_limit)
        self._suggest = suggest
        self._concept_of = cache(lambda numbers: library.built_in.concept_of(torch.tensor(numbers)))
        self.suggested_model: str | None = None
        self.tinted: set[tuple[float, ...]] = set()
        """The vectors that this request has read from grey pictures."""
        self.frame = SQUARE
        """The frame of the picture that places, shifts and strokes are given in, as fractions."""

    def read(self, image: Picture, role: str = "picture") -> Reading:
        """Encode a picture, and warn if it is unlike the training pictures. The warning calls it by its `role`.

        Whoever gives a frame has chosen the model, so no other is tried.
        """
        frame = frame_of(image)
        return self.checked(self._finder.read(as_picture(image), frame), role, try_others=frame is None)

    def checked(self, reading: Reading, role: str = "picture", try_others: bool = True) -> Reading:
        """Return a reading, after warning if its picture is unlike the training pictures."""
        if reading.is_tinted:
            self.tinted.update(map(tuple, reading.vectors.tolist()))
        if reading.misfit > self._checkpoint.misfit_limit:
            name = self._suggest(reading.picture, try_others and role == "picture")
            self.suggested_model = self.suggested_model or name
            advice = f"The model `{name}` suits this one better." if name else FRAME_OR_TRAIN
            self.warn(f"This {role} {UNFAMILIAR} {self._checkpoint.description} {advice}")
        return reading

    def slots_of(self, reading: Reading) -> list[Slot]:
        return [self._slot(vector) for vector in reading.vectors]

    def _centre(self, slot: Slot) -> Point | None:
        return self._model.centre_of(stack([slot])[0])

    def _slot(self, vector: Tensor, id: str | None = None) -> Slot:
        numbers = vector.tolist()
        return Slot(numbers, self._concept_of(tuple(numbers)), id, self._checkpoint.fingerprint)

    def select(self, reading: Reading, selector: Selector | str) -> list[int]:
        """Return the indices of the slots that a selector picks. A concept that the picture lacks gives none."""
        selector = plain_selector(selector)
        if selector.at is not None:
            return [reading.index_at(*selector.at)]
        if selector.index is not None:
            return [check_index(selector.index, len(reading.vectors))]
        concepts = self._library.built_in.within(selector.concept or "")
        return [index for index, slot in enumerate(self.slots_of(reading)) if slot.concept in concepts]

    def moved(self, slots: Sequence[Slot], place: Point) -> list[Slot]:
        """Move objects so that their mean centre is at `place`.

        They keep their layout, so they all stop when one of them can go no further.
        """
        if not slots:
            return []
        if not isinstance(model := self._model, Movable):
            raise InputError("place", "only an object can be moved, in a model of objects such as scenes")
        vectors = stack(slots)
        for slot, background in zip(slots, model.backgrounds_of(vectors), strict=True):
            if background:
                raise InputError("place", f"only an object can be moved, and this slot is the {slot.concept}")

        def moved_to(places: Tensor) -> Tensor:
            return torch.stack(list(map(model.moved, vectors, places.tolist())))

        centres = model.centres(vectors)
        wanted = centres - centres.mean(0) + torch.tensor(place)
        if len(slots) > 1:
            shortfall = model.centres(moved_to(wanted)) - wanted
            wanted += shortfall.amax(0).clamp_min(0) + shortfall.amin(0).clamp_max(0)
        arrived = moved_to(wanted)
        frame = self.frame
        ways = (model.centres(arrived) - centres) * frame.side / torch.tensor([frame.width, frame.height])
        return [
            self._slot(vector, slot.id).with_adjustment(slot.adjustment.with_strokes_moved((1, 1), way))
            for slot, vector, way in zip(slots, arrived, ways.tolist(), strict=True)
        ]

    def _adjusted(self, slots: Sequence[Slot], adjustment: Adjustment) -> list[Slot]:
        """Adjust slots. An object is shifted by its vector, so that the model draws it where it then stands."""
        if not adjustment.given:
            return list(slots)
        adjusted = []
        for slot in slots:
            slot = slot.with_adjustment(slot.adjustment.then(adjustment))
            if slot.shift and (centre := self._centre(slot)):
                x, y = self.frame.outside(*centre)
                place = self.frame.inside(x + slot.shift[0], y + slot.shift[1])
                [slot] = self.moved([replace(slot, shift=None)], place)
            adjusted.append(slot)
        return adjusted

    def replacing(self, targets: Sequence[Slot], reference: Reference) -> list[Slot]:
        """Resolve the replacement for `targets`.

        One of several objects is replaced where it stands. Where pictures have a single object, the new one keeps its
        own place.
        """
        self.targets = targets
        if innermost(reference) is None or (isinstance(reference, Placed) and reference.place):
            return self.resolve(reference)
        if isinstance(reference, Placed | Adjusted) and reference.reference:
            adjustment = reference.as_adjustment() if isinstance(reference, Placed) else reference
            return self._adjusted(self.replacing(targets, reference.reference), adjustment)
        slots = self.resolve(reference)
        scene = self._model.settings.scene
        if len(targets) == len(slots) == 1 and scene and scene.arrangement != "single":
            old, new = self._centre(targets[0]), self._centre(slots[0])
            if old and new and old != new:
                return self.moved(slots, old)
        return slots

    def resolve(self, reference: Reference) -> list[Slot]:
        match reference:
            case Placed():
                adjustment = reference.as_adjustment()
                slots = self._adjusted(self.inner(reference), adjustment)
                if reference.place is None:
                    return slots
                right, down = adjustment_of(reference).shift or (0, 0)
                return self.moved(slots, self.frame.inside(reference.place[0] + right, reference.place[1] + down))
            case Adjusted():
                return self._adjusted(self.inner(reference), reference)
            case FromLibrary(id):
                slot = self._library.slot(id)
                return [slot.with_adjustment(reframed(slot.adjustment, SQUARE, self.frame))]
            case FromConcept(concept):
                return [self._library.slot(self._library.built_in.draw(concept, self.rng))]
            case FromPicture(image, selector):
                reading = self.read(image, "donor picture")
                slots = [self._slot(reading.vectors[index]) for index in self.select(reading, selector)]
                correction = Adjustment(strokes=plain_selector(selector).strokes)
                return self._adjusted(slots, reframed(correction, reading.frame, self.frame))
            case Slot():
                if reference.canvas:
                    self.ignored(["canvas"], "this model's slots keep no picture to draw into")
                return self._adjusted([self._slot(self.checked_vector(reference), reference.id)], reference.adjustment)
        raise self.not_a_reference(reference)
