"""Learn a parts model from pictures, with no labels and no gradient."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F

from slotpaint.events import track
from slotpaint.model.families.parts.heads import portrait_model
from slotpaint.model.families.parts.looking import CELLS, Look, look
from slotpaint.model.families.parts.network import PartsModel
from slotpaint.model.families.parts.settings import Part
from slotpaint.model.filters import floats, resize
from slotpaint.model.portraits import BACKGROUND, CLOTHES, FACE, HAIR, Floats, Pixels
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.training.recipes.parts.fitting import fit_queries, fit_readout, fit_template, rim_shares
from slotpaint.training.recipes.parts.merging import Groups, Linkage, likeness

# The parts are fitted and shown after this many pictures, while the others are read.
FIRST_GLANCE = 24
# This many pictures are searched for heads.
ASKED = 6
# A part is a face or hair if its IoU with the portrait model's is above this.
SAME_PART = 0.4


def thinned(seen: Look) -> Look:
    """Keep one cell of each patch, which is enough to fit to."""
    return Look(seen.box, seen.cells[::CELLS, ::CELLS].copy(), seen.features[:, ::CELLS, ::CELLS].clone())


def numbered(groups: Sequence[Groups]) -> list[Part]:
    return [Part(f"part-{number}" if number else "background", own) for number, own in enumerate(groups)]


def fit(model: PartsModel, looks: Sequence[Look]) -> tuple[Linkage, float]:
    """Fit the model's groups and parts to thinned looks. Return its groups' linkage, and the subjects' kinship."""
    grouping = model.grouping
    fit_queries(grouping, [seen.features for seen in looks])
    attentions = [grouping(seen.features) for seen in looks]
    fit_readout(grouping, [seen.features for seen in looks], attentions)
    rims = rim_shares(attentions)
    fit_template(grouping, attentions, (rims <= max(0.5, rims.min())).astype(np.float32))
    areas = np.stack([attention.mean((1, 2)) for attention in attentions])
    linkage = Linkage(likeness(grouping, [seen.cells for seen in looks], attentions), areas)
    background = linkage.background(rims)
    subject = [group for group in range(len(rims)) if group not in background]
    fit_template(grouping, attentions, np.isin(np.arange(len(rims)), subject).astype(np.float32))
    parts = numbered([background, *linkage.divided(subject, model.settings.slots - 1)])
    model.settings = replace(model.settings, parts=parts, slots=len(parts))

    pairs = list(zip(looks, attentions, strict=True))
    residuals = torch.cat([grouping.residuals(seen.features, maps)[maps.sum((1, 2)) > 0.5] for seen, maps in pairs])
    model.projection.copy_(torch.linalg.eigh(residuals.T @ residuals).eigenvectors[:, -model.projection.shape[1] :])
    means = [(seen.features * torch.from_numpy(grouping.foreground(maps) + 1e-6)).sum((1, 2)) for seen, maps in pairs]
    cosines = F.cosine_similarity(torch.stack(means)[:, None], torch.stack(means), dim=2)
    return linkage, float((cosines.sum() - len(means)) / max(len(means) ** 2 - len(means), 1))


def _overlaps(model: PartsModel, backbone: Backbone, pictures: Sequence[Pixels]) -> Floats | None:
    """Return the area that each part shares with each of the portrait model's, if most pictures are heads."""
    portraits = portrait_model(backbone.device)
    overlaps = []
    for asked, picture in enumerate(track(pictures[:ASKED], "Naming the parts"), 1):
        if head := portraits.sketch(backbone, picture):
            found = model.find(backbone, picture)
            theirs = floats(resize(resize(head.masks, picture.shape)[found.box], found.masks.shape))
            shared = np.tensordot(found.masks, theirs, ((0, 1), (0, 1)))
            overlaps.append(np.stack([shared[groups].sum(0) for groups in model.groups]))
        elif asked - len(overlaps) > 1:
            return None
    return np.sum(overlaps, 0) if overlaps else None


def name_heads(model: PartsModel, backbone: Backbone, pictures: Sequence[Pixels]) -> None:
    """If the parts are those of a head, give them the portrait model's names and order. Their masks do not change."""
    if not HAIR < model.settings.slots <= CLOTHES + 1 or (shared := _overlaps(model, backbone, pictures)) is None:
        return
    ious = shared / (shared.sum(0) + shared.sum(1, keepdims=True) - shared + 1e-6)
    order = [BACKGROUND, *(1 + int(ious[1:, role].argmax()) for role in (FACE, HAIR))]
    if order[FACE] != order[HAIR] and min(ious[order[role], role] for role in (FACE, HAIR)) > SAME_PART:
        order += [part for part in range(model.settings.slots) if part not in order]
        names = list(portrait_model(model.device).part_names)
        # The part that is left over may be a piece of the face or of the hair.
        if shared[order[-1], FACE:].argmax() != CLOTHES - FACE:
            names[CLOTHES] = f"part-{CLOTHES}"
        parts = [Part(names[role], model.groups[part], role=role) for role, part in enumerate(order)]
        model.settings = replace(model.settings, parts=parts)


@torch.no_grad()
def learn(
    model: PartsModel, backbone: Backbone, pictures: Sequence[Pixels], show: Callable[[], None]
) -> tuple[Linkage, float]:
    """Fit the model, and return what `fit` does. `show` is called whenever it has new parts."""
    side = model.settings.image_size
    wanted = model.settings
    looks = list[Look]()
    for picture in track(pictures, "Finding parts"):
        looks.append(thinned(look(backbone, picture, side)))
        if len(looks) == FIRST_GLANCE < len(pictures) // 2:
            fit(model, looks)
            show()
            model.settings = wanted
    learned = fit(model, looks)
    boxes = {row: box for row, seen in enumerate(looks) if (box := model.closer_box(seen))}
    if len(boxes) > 0.1 * len(looks):
        show()
        for row in track(boxes, "Looking closer"):
            looks[row] = thinned(look(backbone, pictures[row], side, boxes[row]))
        model.settings = wanted
        learned = fit(model, looks)
    name_heads(model, backbone, pictures)
    show()
    return learned
