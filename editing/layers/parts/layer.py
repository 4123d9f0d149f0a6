"""One part of one subject, as a layer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from slotpaint.editing.adjustments import UNADJUSTED, Adjustment, Stroke
from slotpaint.editing.brush import Marks, marks_of, reassigned
from slotpaint.editing.layers.layer import Layer
from slotpaint.editing.references import Slot
from slotpaint.editing.slot_files import SlotFile
from slotpaint.imaging.pictures import on_white
from slotpaint.library.layers.subjects import SubjectReading
from slotpaint.model.filters import enlarged_box, mix, resize
from slotpaint.model.portraits import BACKGROUND, Pixels


@dataclass(frozen=True, eq=False)
class KeptReading(SubjectReading):
    """The subject of a kept part. The other parts have outlines, and none of their own pixels."""

    part: int
    file: SlotFile


def corrected(reading: SubjectReading, strokes: Mapping[int, Sequence[Stroke]]) -> SubjectReading:
    """Return a reading with the strokes applied to the masks of the parts with these numbers."""
    subject = reading.subject
    marks = {part: marks_of(drawn, subject.masks.shape) for part, drawn in strokes.items() if drawn}
    if not marks:
        return reading
    if isinstance(reading, KeptReading):
        # A kept part has no pixels beyond itself to add.
        kept = subject.masks[..., reading.part] > 127
        marks = {part: Marks(added * kept, erased) for part, (added, erased) in marks.items()}
        return replace(reading, subject=replace(subject, masks=reassigned(subject.masks, marks)))
    # What the brush adds is opaque, so nothing of what lies behind is to be taken out of its colours.
    strands = mix(subject.strands, subject.pixels, np.max([added for added, _ in marks.values()], 0))
    return replace(reading, subject=replace(subject, masks=reassigned(subject.masks, marks), strands=strands))


@dataclass(frozen=True, eq=False)
class Crop:
    """The box around one person of a photograph, within which their parts are read and drawn."""

    box: tuple[int, int, int, int]
    size: tuple[int, int]
    """Of the whole photograph. `box` is in its pixels."""
    picture: Pixels
    """The photograph, reduced if it is very large."""

    def local(self, adjustment: Adjustment) -> Adjustment:
        """Convert an adjustment from fractions of the photograph to fractions of the box."""
        extent = np.subtract(self.box[2:], self.box[:2])
        zoom = self.size / extent
        shift = adjustment.shift and tuple((adjustment.shift * zoom).clip(-1, 1).tolist())
        way = -(self.box[:2] / extent)
        moved = adjustment.with_strokes_moved(zoom.tolist(), way.tolist(), max(self.size) / extent.max())
        return replace(moved, shift=shift)

    def pasted(self, pixels: Pixels, under: Pixels | None = None) -> Pixels:
        """Return a copy of `under`, or else an empty mask, of `picture`'s shape and with `pixels` over the box."""
        whole = np.zeros(self.picture.shape[:2], np.uint8) if under is None else under.copy()
        left, top, right, bottom = self.box
        if (area := whole[enlarged_box(np.s_[top:bottom, left:right], self.size[::-1], whole.shape)]).size:
            area[:] = resize(np.ascontiguousarray(pixels), area.shape)
        return whole


@dataclass(frozen=True, eq=False, kw_only=True)
class PartLayer(Layer):
    reading: SubjectReading
    number: int
    shown: Adjustment = UNADJUSTED
    """How the picture that it is part of has been adjusted already."""
    parent: str | None = None
    """Among objects, the id of the person that it goes on."""
    crop: Crop | None = None
    """What `reading` is of, unless that is the whole picture."""

    @staticmethod
    def of(
        reading: SubjectReading, number: int, concept: str, id: str, upload: Image.Image | None = None
    ) -> "PartLayer":
        vector = reading.subject.vectors[number]
        return PartLayer(id=id, concept=concept, vector=vector, upload=upload, reading=reading, number=number)

    @property
    def is_background(self) -> bool:
        return self.number == BACKGROUND

    @property
    def is_present(self) -> bool:
        return self.number in self.reading.parts

    @property
    def owner(self) -> tuple[str, int]:
        return self.reading.key, self.reading.person

    @property
    def pending(self) -> Adjustment:
        """The change of position and colour that is still to be drawn."""
        return self.adjustment.since(self.shown)

    @property
    def local_strokes(self) -> Sequence[Stroke]:
        return (self.crop.local(self.adjustment) if self.crop else self.adjustment).strokes

    def source(self) -> Image.Image:
        if isinstance(self.reading, KeptReading):
            return on_white(self.reading.file.in_place())
        return Image.fromarray(self.crop.picture if self.crop else self.reading.subject.pixels)

    def full_picture(self) -> Image.Image:
        return self.upload or Image.fromarray(self.reading.subject.pixels)

    def mask(self) -> Pixels:
        mask = corrected(self.reading, {self.number: self.local_strokes}).subject.masks[..., self.number]
        return self.crop.pasted(mask) if self.crop else np.ascontiguousarray(mask)

    def slot(self) -> Slot:
        return replace(super().slot(), parent=self.parent)
