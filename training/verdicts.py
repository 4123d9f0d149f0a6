"""Judge a new model: good, weak or failed, why, and what to try."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from slotpaint.events import Judged, emit
from slotpaint.verdict import Verdict

# The mean cosine between two pictures' subjects: about 0.15 for unrelated pictures, 0.3 for birds and 0.6 for faces.
UNRELATED = 0.24
CLOSELY_RELATED = 0.45
# A part is usual if this share of the pictures has it.
USUAL = 0.6
# Shares of the pictures' variance that a drawing model must redraw from its slots.
LEAST_EXPLAINED = 0.2
WELL_EXPLAINED = 0.6
# From fewer pictures than this, a model of flat drawings learns them by heart.
ENOUGH_TO_DRAW = 300
AS_PARTS = "as parts of one subject (--preset photo-parts)"
AS_OBJECTS = "as separate objects (--preset photo-objects)"


def announce(verdict: Verdict, model_folder: Path) -> None:
    verdict.save(model_folder)
    emit(Judged(str(verdict), verdict))


def of_parts(kinship: float, presences: Sequence[float]) -> Verdict:
    """Judge a parts model by how alike its subjects are, and by the share of the pictures that has each part."""
    if kinship < UNRELATED:
        why = "The pictures do not show one kind of subject, so a part means something else in each."
        return Verdict("failed", why, f"Keep only the pictures of one kind of thing, or learn them {AS_OBJECTS}.")
    if (rare := sum(presence < USUAL for presence in presences)) > len(presences) / 2:
        why = f"Many pictures lack {rare} of the {len(presences)} parts. The subjects have fewer, or differ in kind."
        return Verdict("weak", why, "Review the parts and merge or split them, or learn each kind by itself.")
    if kinship < CLOSELY_RELATED:
        why = "The subjects are of one kind, but differ much in look or pose, so a part often fits another badly."
        return Verdict("weak", why, "Choose parts that the library ranks first, or keep to pictures in one pose.")
    why = "The pictures show one kind of subject, and most have the same parts."
    return Verdict("good", why, "Look at the parts, and merge, split or name them as you like.")


def of_objects(counts: Sequence[int], most: int) -> Verdict:
    """Judge a library of objects by how many were found in each picture, which has slots for `most`."""
    empty, crowded = (float(np.mean(np.array(counts) == number)) for number in (0, most))
    if empty > 0.3:
        why = f"Nothing stood out from the background in {empty:.0%} of the pictures."
        advice = f"Use pictures in which things are whole and apart, or learn these {AS_PARTS}."
        return Verdict("failed" if empty > 0.7 else "weak", why, advice)
    if crowded > 0.3:
        why = f"{crowded:.0%} of the pictures fill all their slots for objects, so some objects may be missing."
        return Verdict("weak", why, "Crop the pictures, or allow more slots with --slots.")
    why = f"Objects were found in {1 - empty:.0%} of the pictures, {np.mean(counts):.1f} in each on average."
    return Verdict("good", why, "Open a picture and drag objects in from the library.")


def of_drawings(explained: float, needs_flat_colours: bool, are_flat: bool, pictures: int) -> Verdict:
    """Judge a drawing model by the share of the held-out pictures' variance that it redraws from its slots."""
    if needs_flat_colours and not are_flat:
        why = "These are photographs, or shaded or grainy drawings. This model paints flat colours, so it blurs them."
        return Verdict("failed", why, f"Learn them {AS_PARTS} or {AS_OBJECTS}.")
    why = f"Its slots redraw {max(explained, 0):.0%} of what differs between pictures that it was not trained on."
    is_few = needs_flat_colours and pictures < ENOUGH_TO_DRAW
    more = f"Give it at least {ENOUGH_TO_DRAW} pictures, or learn these {AS_PARTS}, which needs few and takes a minute."
    if explained < WELL_EXPLAINED:
        why += f" {pictures:,} pictures are too few to learn to draw from, however long it trains." * is_few
        longer = f"Train it for more minutes. If the pictures are not framed alike, learn them {AS_PARTS}."
        advice = more if is_few else longer
        return Verdict("failed" if explained < LEAST_EXPLAINED else "weak", why, advice)
    return Verdict("good", why, more if is_few else "More minutes would make it sharper.")
