"""Correct the masks that a model read from a photograph."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from slotpaint.editing.adjustments import Stroke
from slotpaint.editing.brush import Marks, marks_of, reassigned
from slotpaint.editing.photo.kept_files import KeptReading
from slotpaint.library.photo.people import PersonReading
from slotpaint.model.filters import mix


def corrected(reading: PersonReading, strokes: Mapping[int, Sequence[Stroke]]) -> PersonReading:
    """Return a reading with the strokes applied to the masks of the parts with these numbers."""
    portrait = reading.portrait
    marks = {part: marks_of(drawn, portrait.masks.shape) for part, drawn in strokes.items() if drawn}
    if not marks:
        return reading
    if isinstance(reading, KeptReading):
        # A kept part has no pixels beyond itself to add.
        kept = portrait.masks[..., reading.part] > 127
        marks = {part: Marks(added * kept, erased) for part, (added, erased) in marks.items()}
        return replace(reading, portrait=replace(portrait, masks=reassigned(portrait.masks, marks)))
    # What the brush adds is opaque, so nothing of what lies behind is to be taken out of its colours.
    strands = mix(portrait.strands, portrait.pixels, np.max([added for added, _ in marks.values()], 0))
    return replace(reading, portrait=replace(portrait, masks=reassigned(portrait.masks, marks), strands=strands))
