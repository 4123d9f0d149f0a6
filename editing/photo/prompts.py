"""From what a user named to the people whose parts a photo model composes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from slotpaint.editing.photo.library_view import PhotoLibraryView
from slotpaint.editing.photo.reading import Reader, Source
from slotpaint.editing.prompts import Resolver, check_index
from slotpaint.editing.references import (
    FromConcept,
    FromLibrary,
    FromPicture,
    Placed,
    Reference,
    Selector,
    Slot,
    UploadId,
)
from slotpaint.errors import InputError, NotFound, within
from slotpaint.imaging.framing import Point
from slotpaint.imaging.pictures import digest, standardise
from slotpaint.library.photo.people import PersonReading
from slotpaint.model.checkpoint import Checkpoint
from slotpaint.model.portraits import FACE, Floats

IMMOVABLE = "the parts of a portrait cannot be moved: each goes where it fits the face"


@dataclass(frozen=True)
class Part:
    """A resolved slot."""

    reading: PersonReading
    number: int
    id: str
    upload: Image.Image | None = None
    """The picture at its full size, if it came with the request."""
    canvas: bool = False


def id_of(reference: Reference) -> str | None:
    return reference.id if isinstance(reference, FromLibrary | Slot) else None


class PhotoResolver(Resolver[Part]):
    def __init__(
        self, checkpoint: Checkpoint, library: PhotoLibraryView, reader: Reader, seed: int = 0, temperature: float = 0.0
    ) -> None:
        super().__init__(checkpoint, seed, temperature)
        self._library = library
        self._reader = reader
        self.concepts = library.built_in.concepts
        # By the identity of what the caller gave, which is held so that no other picture can take that identity.
        self._given: dict[int, tuple[Image.Image, str]] = {}
        self._uploads: dict[str, Image.Image] = {}
        self._shown: dict[str, Part] = {}

    def receive(self, image: Image.Image) -> str:
        """Make a picture known to this request, and give its digest."""
        if id(image) not in self._given:
            picture = standardise(image)
            self._given[id(image)] = image, digest(picture)
            self._uploads.setdefault(self._given[id(image)][1], picture)
        return self._given[id(image)][1]

    def receive_all(self, references: Iterable[Reference | None]) -> None:
        """So that an id can be resolved against a picture that comes later in the request."""
        for reference in references:
            if isinstance(reference, FromPicture | Slot) and reference.image is not None:
                self.receive(reference.image)

    def _read(self, key: str, who: int | Point) -> PersonReading:
        return self._reader.read(Source(key, lambda: self._uploads[key]), who)

    def read(self, image: Image.Image, who: Selector | str | int | Point | None = None) -> PersonReading:
        """The person that a selector's point or a number chooses, else the largest."""
        who = who.at if isinstance(who, Selector) else who
        return self._read(self.receive(image), 0 if who is None or isinstance(who, str) else who)

    def upload(self, reading: PersonReading) -> Image.Image:
        return self._uploads[reading.key]

    def _part(self, reading: PersonReading, number: int, canvas: bool = False) -> Part:
        id = str(UploadId(reading.key, reading.person, self.concepts[number]))
        return Part(reading, number, id, self._uploads.get(reading.key), canvas)

    def parts_of(self, reading: PersonReading) -> list[Part]:
        return [self._part(reading, number) for number in reading.parts]

    def select(self, reading: PersonReading, selector: Selector | str) -> int:
        """The number of the part. If a concept names it, the person may lack it."""
        if isinstance(selector, str):
            selector = Selector(concept=selector)
        if selector.at is not None:
            return reading.part_at(selector.at)
        if selector.index is not None:
            return reading.parts[check_index(selector.index, len(reading.parts))]
        self._library.built_in.check_concept(selector.concept or "")
        return self.concepts.index(selector.concept or "")

    def read_base(
        self, image: Image.Image, slots: Sequence[Reference] | None, prompt: Sequence[Reference]
    ) -> PersonReading:
        """The person of a picture to draw into. From here on, the ids in `slots` stand for that person's own parts.

        They may have been read from a copy of the picture at another size, or from before an earlier edit.
        """
        key = self.receive(image)
        ids = [id for each in slots or () if (id := id_of(each))]
        named = [found for each in [*(slots or ()), *prompt] if (found := UploadId.of(id_of(each)))]
        faces = [found for id in ids if (found := UploadId.of(id)) and found.concept == self.concepts[FACE]]
        people = [found.person for found in named if found.digest == key] + [found.person for found in faces]
        points = [
            each.selector for each in slots or () if isinstance(each, FromPicture) and self.receive(each.image) == key
        ]
        reading = self.read(image, next(iter([*people, *points]), None))
        self.check_length("slots", len(slots or ()), may_be_empty=slots is None)
        for place, reference in enumerate(slots or ()):
            with within(f"slots[{place}]"):
                id = id_of(reference)
                if id and (number := self._number_in(id)) is not None:
                    self._shown[id] = Part(reading, number, id, self._uploads[key])
                else:
                    self._shown |= {
                        p.id: Part(reading, p.number, p.id, self._uploads[key]) for p in self.resolve(reference)
                    }
        return reading

    def _number_in(self, id: str) -> int | None:
        if found := UploadId.of(id):
            return self.concepts.index(found.concept) if found.concept in self.concepts else None
        return self._library.part_named(id)

    def _by_id(self, id: str, image: Image.Image | None = None, canvas: bool = False) -> Part:
        if id in self._shown:
            return self._shown[id]
        if (named := UploadId.of(id)) is None:
            return Part(*self._library.read(id), id, canvas=canvas)
        if (number := self._number_in(id)) is None:
            raise NotFound("id", f"this model has no part {named.concept!r}")
        # Decoders differ a little, so a picture that comes with its id is trusted over the digest.
        key = named.digest if image is None or named.digest in self._uploads else self.receive(image)
        if key in self._uploads:
            return self._part(self._read(key, named.person), number, canvas)
        if (reading := self._reader.remembered(key, named.person)) is None:
            raise NotFound("id", f"{id!r} is part of an upload, and uploads are not stored; send its image with the id")
        return self._part(reading, number, canvas)

    def _stand_in(self, slot: Slot) -> str:
        id = self._library.stand_in(np.asarray(self.checked_vector(slot)), slot.concept)
        self.warn(
            "A vector has no pixels, so the nearest library slot stands in for it. "
            "To use the part itself, give its id, or a selector with its image."
        )
        return id

    def draw(self, concept: str, suiting: PersonReading | None = None) -> Part:
        part = self._by_id(self._library.draw(concept, self.rng, suiting.portrait if suiting else None))
        if self._library.built_in.task.step.problem:
            self.warn(f"The seed may give another picture later. {self._library.notice()}")
        return part

    def resolve(self, reference: Reference) -> list[Part]:
        match reference:
            case Placed():
                raise InputError("place", IMMOVABLE)
            case FromLibrary(id):
                return [self._by_id(id)]
            case FromConcept(concept):
                return [self.draw(concept)]
            case FromPicture(image, selector):
                reading = self.read(image, selector)
                number = self.select(reading, selector)
                return [self._shown.get(part.id, part) for part in self.parts_of(reading) if part.number == number]
            case Slot():
                return [self._by_id(reference.id or self._stand_in(reference), reference.image, reference.canvas)]
        raise self.not_a_reference(reference)

    def appearance(self, reference: Reference) -> tuple[Floats, str] | None:
        """The vector and concept to search by. They need no pixels, so no picture is read that need not be."""
        if isinstance(reference, Slot) and len(reference.vector) and self._is_current(reference):
            vector = np.asarray(self.checked_vector(reference))
            number = self._number_in(reference.id or self._library.stand_in(vector, reference.concept))
            if number is not None:
                return vector, self.concepts[number]
        if (id := id_of(reference)) and not UploadId.of(id):
            slot = self._library.slot(id)
            return np.array(slot.vector, np.float32), slot.concept or ""
        for part in self.resolve(reference):
            return part.reading.portrait.vectors[part.number], self.concepts[part.number]
        return None

    def _is_current(self, slot: Slot) -> bool:
        """A vector from other weights is of no use, but its id is."""
        return slot.id is None or slot.fingerprint in (None, self._checkpoint.fingerprint)

    def one_each(self, parts: Sequence[Part]) -> list[Part]:
        """Of two slots for one part, the later wins."""
        last = {part.number: part for part in parts}
        for part in parts:
            if part.id != last[part.number].id:
                self.warn(f"A portrait has one {self.concepts[part.number]} slot, so only the last one given is used.")
        return [part for place, part in enumerate(parts) if all(p.number != part.number for p in parts[place + 1 :])]

    def completed(self, parts: Sequence[Part], base: PersonReading | None) -> list[Part]:
        """The given parts, then a face if they have none, then whatever else they lack, to suit that face."""
        added = {part.number: part for part in parts}
        if FACE not in added:
            added[FACE] = self.draw(self.concepts[FACE], base or (parts[0].reading if parts else None))
        for number, concept in enumerate(self.concepts):
            if number not in added and self._library.has_any(concept):
                added[number] = self.draw(concept, added[FACE].reading)
        return list(added.values())
