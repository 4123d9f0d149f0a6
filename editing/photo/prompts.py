"""Resolve references into the parts of people that a photo model composes."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from slotpaint.editing.adjustments import UNADJUSTED, Adjustment, Stroke
from slotpaint.editing.photo.corrections import corrected
from slotpaint.editing.photo.library_view import PhotoLibraryView
from slotpaint.editing.photo.reading import Reader
from slotpaint.editing.prompts import STAND_IN_WARNING, UploadResolver, check_index
from slotpaint.editing.references import (
    Adjusted,
    FromConcept,
    FromLibrary,
    FromPicture,
    Placed,
    Reference,
    Selector,
    Slot,
    UploadId,
    adjustment_of,
    innermost,
    plain_selector,
)
from slotpaint.editing.slot_files import kept_files
from slotpaint.errors import InputError, NotFound, within
from slotpaint.imaging.framing import Point
from slotpaint.imaging.inputs import Picture
from slotpaint.library.photo.people import PersonReading
from slotpaint.model.checkpoint import Checkpoint
from slotpaint.model.portraits import BACKGROUND, FACE, Floats

IMMOVABLE = "a part cannot be moved to a point, as it goes where it fits the picture; nudge it from there with shift"


@dataclass(frozen=True)
class Part:
    """A resolved slot of a photo model: one part of one person."""

    reading: PersonReading
    number: int
    id: str
    upload: Image.Image | None = None
    """The picture at its full size, if it came with the request."""
    canvas: bool = False
    adjustment: Adjustment = UNADJUSTED
    shown: Adjustment = UNADJUSTED
    """How the picture that it is part of has been adjusted already."""

    @property
    def owner(self) -> tuple[str, int]:
        return self.reading.key, self.reading.person

    @property
    def pending(self) -> Adjustment:
        """The change of position and colour that is still to be drawn."""
        return self.adjustment.since(self.shown)


def id_of(reference: Reference) -> str | None:
    named = innermost(reference)
    return named.id if isinstance(named, FromLibrary | Slot) else None


def _upload_ids(references: Iterable[Reference]) -> list[UploadId]:
    return [named for reference in references if (named := UploadId.of(id_of(reference)))]


class PhotoResolver(UploadResolver[Part]):
    """The resolver of a photo model."""

    def __init__(
        self, checkpoint: Checkpoint, library: PhotoLibraryView, reader: Reader, seed: int, temperature: float
    ) -> None:
        super().__init__(checkpoint, seed, temperature)
        self._library = library
        self._reader = reader
        self.concepts = library.built_in.concepts
        self.numbers = library.built_in.numbers
        self._shown: dict[str, Part] = {}
        self._strokes: dict[tuple[str, int], dict[int, Sequence[Stroke]]] = {}
        """The corrections of the picture that is edited, by its person and their part."""
        self.suiting: PersonReading | None = None
        """The head that a random part should suit."""

    def receive_all(self, references: Iterable[Reference | None]) -> None:
        """Register the references' pictures, so that an id can name a picture that comes later in the request."""
        for reference in map(innermost, references):
            if files := kept_files([reference]):
                self._files |= files
            elif isinstance(reference, FromPicture | Slot) and reference.image is not None:
                self.receive(reference.image)

    def _read(self, key: str, who: int | Point) -> PersonReading:
        return self._reader.read(key, lambda: self._uploads[key], who)

    def read(self, image: Picture, who: Selector | str | int | Point | None = None) -> PersonReading:
        """Encode the person that a point, a selector's point or a number chooses, or else the largest."""
        who = who.at if isinstance(who, Selector) else who
        return self._read(self.receive(image), 0 if who is None or isinstance(who, str) else who)

    def read_beside(
        self, image: Picture, who: Selector | str | None, references: Iterable[Reference | None]
    ) -> PersonReading:
        """Do as `read` does, while a server's second core reads the first donor. `receive_all` must have had them."""
        donor = next((each for each in map(innermost, references) if isinstance(each, FromPicture)), None)
        if donor is None or not self._reader.side_by_side:
            return self.read(image, who)
        self.receive(image)
        with ThreadPoolExecutor(1) as worker:
            # Its reading is cached, and any error is raised again, under its field's name, when it is resolved.
            worker.submit(self.read, donor.image, donor.selector)
            return self.read(image, who)

    def upload(self, reading: PersonReading) -> Image.Image:
        return self._uploads[reading.key]

    def _part(self, reading: PersonReading, number: int, canvas: bool = False) -> Part:
        id = str(UploadId(reading.key, reading.person, self.concepts[number]))
        return Part(reading, number, id, self._uploads.get(reading.key), canvas)

    def parts_of(self, reading: PersonReading) -> list[Part]:
        return [self._part(reading, number) for number in reading.parts]

    def select(self, reading: PersonReading, selector: Selector | str) -> int:
        """Return the number of the part that a selector picks. If it names a concept, the person may lack that part."""
        selector = plain_selector(selector)
        if selector.at is not None:
            return reading.part_at(selector.at)
        if selector.index is not None:
            return reading.parts[check_index(selector.index, len(reading.parts))]
        self._library.built_in.check_concept(selector.concept or "")
        return self.concepts.index(selector.concept or "")

    def read_base(
        self, image: Picture, slots: Sequence[Reference] | None, prompt: Sequence[Reference]
    ) -> PersonReading:
        """Encode the person of the picture to draw into. From here on, the ids in `slots` name that person's parts.

        Those ids may come from a copy of the picture at another size, or from before an earlier edit.
        """
        key = self.receive(image)
        shown = slots or ()
        # The person is the first that an id of this picture names, or else a shown face's id, or else a selector.
        people = [named.person for named in _upload_ids([*shown, *prompt]) if named.digest == key]
        people += [named.person for named in _upload_ids(shown) if self.numbers.get(named.concept) == FACE]
        selectors = [
            slot.selector
            for slot in map(innermost, shown)
            if isinstance(slot, FromPicture) and self.receive(slot.image) == key
        ]
        reading = self.read(image, next(iter([*people, *selectors]), None))
        self.check_length("slots", len(shown), may_be_empty=slots is None)
        for place, reference in enumerate(shown):
            with within(f"slots[{place}]"):
                id = id_of(reference)
                if id and (number := self._number_in(id)) is not None:
                    parts = [Part(reading, number, id, adjustment=adjustment_of(reference))]
                else:
                    parts = self.resolve(reference)
            for part in parts:
                self._shown[part.id] = Part(reading, part.number, part.id, self._uploads[key], shown=part.adjustment)
                # The strokes of a part that came from another picture were made in that one.
                named = UploadId.of(part.id)
                if named and (named.digest == key or named.digest not in self._uploads):
                    self.correct(reading, part.number, part.adjustment.strokes)
        return reading

    def correct(self, reading: PersonReading, number: int, strokes: Sequence[Stroke]) -> None:
        """Correct a mask of the picture that is edited, whether or not that part stays."""
        if strokes:
            self._strokes.setdefault((reading.key, reading.person), {})[number] = strokes

    def with_corrections(self, base: PersonReading, parts: Sequence[Part]) -> tuple[PersonReading, list[Part]]:
        """Apply every stroke. A person's parts share one reading, as what one of them gains another loses."""
        strokes = {owner: dict(numbers) for owner, numbers in self._strokes.items()}
        for part in parts:
            if part.adjustment.strokes and part.adjustment.strokes != part.shown.strokes:
                strokes.setdefault(part.owner, {})[part.number] = part.adjustment.strokes
        readings = {part.owner: part.reading for part in parts} | {(base.key, base.person): base}
        readings = {owner: corrected(reading, strokes.get(owner, {})) for owner, reading in readings.items()}
        return readings[base.key, base.person], [
            replace(
                part,
                reading=readings[part.owner],
                adjustment=replace(part.adjustment, strokes=strokes.get(part.owner, {}).get(part.number, ())),
            )
            for part in parts
        ]

    def _number_in(self, id: str) -> int | None:
        """Return the number of the part that an id names, or None if this model has no such part."""
        if named := UploadId.of(id):
            return self.numbers.get(named.concept)
        return self._library.part_named(id)

    def _by_id(self, id: str, image: Image.Image | None = None, canvas: bool = False) -> Part:
        if id in self._shown:
            return self._shown[id]
        if (named := UploadId.of(id)) is None:
            return Part(*self._library.read(id, self._files.get(id)), id, canvas=canvas)
        if (number := self._number_in(id)) is None:
            raise NotFound("id", f"this model has no part {named.concept!r}")
        # Image decoders differ a little, so a picture that comes with its id is trusted over the id's digest.
        key = named.digest if image is None or named.digest in self._uploads else self.receive(image)
        if key in self._uploads:
            return self._part(self._read(key, named.person), number, canvas)
        reading = self._reader.remembered(key, named.person)
        if reading is None or self._library.kept.is_named_after(key):
            raise NotFound("id", f"{id!r} is part of an upload, and uploads are not stored; send its image with the id")
        return self._part(reading, number, canvas)

    def _stand_in(self, slot: Slot) -> str:
        id = self._library.stand_in(np.asarray(self.checked_vector(slot)), slot.concept)
        self.warn(STAND_IN_WARNING)
        return id

    def draw(self, concept: str, suiting: PersonReading | None = None) -> Part:
        """Return a random library part of a concept, which suits the head of `suiting` if that is given."""
        part = self._by_id(self._library.draw(concept, self.rng, suiting.portrait if suiting else None))
        if self._library.built_in.task.step.problem:
            self.warn(f"The seed may give another picture later. {self._library.notice()}")
        return part

    def _adjusted(self, parts: Iterable[Part], adjustment: Adjustment) -> list[Part]:
        return [
            replace(
                part,
                adjustment=part.adjustment.then(
                    self.without_movement(adjustment) if part.number == BACKGROUND else adjustment
                ),
            )
            for part in parts
        ]

    def picked(self, reading: PersonReading, selector: Selector | str) -> list[Part]:
        """Return the part that a selector picks, if the person has it or the selector's strokes paint it."""
        number = self.select(reading, selector)
        strokes = plain_selector(selector).strokes
        if number not in reading.parts and all(stroke.erase for stroke in strokes):
            return []
        part = self._part(reading, number)
        return self._adjusted([self._shown.get(part.id, part)], Adjustment(strokes=strokes))

    def resolve(self, reference: Reference) -> list[Part]:
        match reference:
            case Placed():
                if reference.place is not None:
                    raise InputError("place", IMMOVABLE)
                adjustment = reference.as_adjustment()
                return self._adjusted(self.inner(reference), adjustment)
            case Adjusted():
                return self._adjusted(self.inner(reference), reference)
            case FromLibrary(id):
                return [self._by_id(id)]
            case FromConcept(concept):
                return [self.draw(concept, self.suiting)]
            case FromPicture(image, selector):
                return self.picked(self.read(image, selector), selector)
            case Slot():
                part = self._by_id(reference.id or self._stand_in(reference), reference.image, reference.canvas)
                return self._adjusted([part], reference.adjustment)
        raise self.not_a_reference(reference)

    def appearance(self, reference: Reference) -> tuple[Floats, str] | None:
        """Return the vector and concept to search by. A picture is encoded only if they are not known otherwise."""
        reference = innermost(reference) or reference
        if isinstance(reference, Slot) and len(reference.vector) and self._is_current(reference):
            vector = np.asarray(self.checked_vector(reference))
            number = self._number_in(reference.id or self._library.stand_in(vector, reference.concept))
            if number is not None:
                return vector, self.concepts[number]
        if (id := id_of(reference)) and not UploadId.of(id):
            slot = self._library.slot(id, kept_files([reference]).get(id))
            return np.array(slot.vector, np.float32), slot.concept or ""
        for part in self.resolve(reference):
            return part.reading.portrait.vectors[part.number], self.concepts[part.number]
        return None

    def _is_current(self, slot: Slot) -> bool:
        """Return whether to use a slot's vector. If it is from other weights, the slot's id is used instead."""
        return slot.id is None or slot.fingerprint in (None, self._checkpoint.fingerprint)

    def one_each(self, parts: Sequence[Part]) -> list[Part]:
        """Keep only the last slot given for each part, and warn about the others."""
        numbers = [part.number for part in parts]
        last = {part.number: part for part in parts}
        for part in parts:
            if part.id != last[part.number].id:
                self.warn(f"A picture has one {self.concepts[part.number]} slot, so only the last one given is used.")
        return [part for place, part in enumerate(parts) if part.number not in numbers[place + 1 :]]

    def completed(self, parts: Sequence[Part], base: PersonReading | None) -> list[Part]:
        """Return the given parts, then a face if they have none, then the other missing parts, to suit the face.

        Other subjects may lack any part, so the first part that is given says which are missing.
        """
        added = {part.number: part for part in parts}
        of_heads = self._library.built_in.of_heads
        lead = added.get(FACE) or next((part for part in parts if part.number and not of_heads), None)
        if lead is None:
            lead = added[FACE] = self.draw(self.concepts[FACE], base or (parts[0].reading if parts else None))
        for number, concept in enumerate(self.concepts):
            if number not in added and (of_heads or number in lead.reading.parts) and self._library.has_any(concept):
                added[number] = self.draw(concept, lead.reading)
        return list(added.values())
