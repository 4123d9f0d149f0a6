"""Find the parts of line drawings with no labels, by clustering frozen DINOv2's features as a parts model does."""

import time
from dataclasses import replace
from itertools import chain

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from slotpaint.events import track
from slotpaint.model.families.parts.grouping import part_masks
from slotpaint.model.families.parts.looking import Look, look
from slotpaint.model.families.parts.network import PartsModel
from slotpaint.model.families.parts.settings import PartsSettings
from slotpaint.model.families.parts.sharpening import voted
from slotpaint.model.filters import Box, resize
from slotpaint.model.portraits import FACE, HAIR, Pixels
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.data.sources import FEWEST_PICTURES
from slotpaint.training.recipes.parts.learning import fit, name_heads, numbered, thinned

SIDE = 252
FITTED_ON = 128
MOST_LABELLED = 1000
# A row or column of pixels is blank if none of them varies by this much between pictures.
VARIES = 0.04
# Colours that differ by less than this count as one.
SAME_COLOUR = 0.06
# The background is plain if this share of it has one colour, and a group belongs to it if as much of that does.
MOSTLY = 0.8
# A piece of its colour belongs to it if DINOv2 gives it this share of a pixel there.
NEAR_BACKGROUND = 0.03
# A piece with less of the picture than this, such as a row of teeth, is part of the subject.
SPECK = 0.003
# A part with less of the subject than this is a sliver of another.
SLIVER = 0.04
# These shares of a face's pixels lie above its ears and above its jaw.
EARS, JAW = 0.45, 0.6
# A beard stands out from a face by up to this share of the face's size.
BEARD_REACH = 0.15


def _used_box(data: Dataset) -> Box:
    """Return the rows and columns of the small pictures in which they differ from each other, with a margin."""
    varied = data.images(data.unrelated_rows(FITTED_ON)).std(0).amax(0) > VARIES
    side = len(varied)
    spans = (lines.nonzero()[:, 0].tolist() or [0, side] for lines in (varied.any(1), varied.any(0)))
    rows, columns = (slice(max(span[0] - side // 16, 0), min(span[-1] + side // 16, side)) for span in spans)
    return rows, columns


def _like_background(picture: Pixels, share: Tensor) -> Tensor:
    """Return which pixels have the colour of a plain background, given its `share` of each. None do if it is not."""
    pixels = torch.from_numpy(picture) / 255
    behind = share >= share.max() / 2
    alike = (pixels - pixels[behind].median(0).values).abs().amax(-1) < SAME_COLOUR
    return alike & (alike[behind].float().mean() > MOSTLY)


def _divide(model: PartsModel, looks: list[Look]) -> None:
    """Fit the parts. DINOv2 tells the gaps in a subject from the background around it, so their colour decides."""
    linkage, _ = fit(model, [thinned(seen) for seen in looks])
    behind = model.groups[0]
    blank, areas = torch.zeros(2, model.settings.groups)
    for seen in looks:
        attention = torch.from_numpy(model.grouping(seen.features))
        blank += (attention * _like_background(seen.cells, attention[behind].sum(0))).sum((1, 2))
        areas += attention.sum((1, 2))
    subject = list(chain(*model.groups[1:]))
    gaps = [group for group in subject if blank[group] > MOSTLY * areas[group]]
    if len(subject) - len(gaps) >= model.settings.slots - 1:
        divided = linkage.divided([group for group in subject if group not in gaps], model.settings.slots - 1)
        model.settings = replace(model.settings, parts=numbered([sorted(behind + gaps), *divided]))


def _labels(model: PartsModel, seen: Look, picture: Pixels) -> Tensor:
    """Return each pixel's part in a small picture. On a plain background, whatever has another colour is subject."""
    coarse = part_masks(model.grouping.scores(seen.features), model.groups)
    masks = torch.from_numpy(resize(voted(picture, coarse), picture.shape)).clone()
    alike = _like_background(picture, masks[..., 0])
    if alike.any():
        # The white of an eye has the background's colour too, but is far from any of it.
        near = F.max_pool2d(torch.from_numpy(resize(coarse, picture.shape))[None, ..., 0], 5, 1, 2)[0]
        pieces = torch.from_numpy(ndimage.label(alike)[0]).long()
        is_large = pieces.flatten().bincount()[pieces] > SPECK * pieces.numel()
        masks[..., 0] = is_large & torch.isin(pieces, pieces[alike & (near > NEAR_BACKGROUND)])
    return masks.argmax(-1).byte()


def with_beard(labels: Tensor) -> Tensor:
    """Give a face the hair that only rims its jaw. DINOv2 takes the edge of a beard for the hair of the head."""
    face, hair = (labels == FACE).numpy(), (labels == HAIR).numpy()
    if not face.any():
        return labels
    reach = BEARD_REACH * np.sqrt(face.sum())
    beside, low = hair & (np.arange(len(face)) > np.quantile(face.nonzero()[0], [[EARS], [JAW]]))[..., None]
    long = beside & (ndimage.distance_transform_edt(~face) > reach)
    long = ndimage.binary_dilation(long, np.ones((3, 3), bool), round(2 * reach) + 1, beside)
    return labels.masked_fill(torch.from_numpy(low & ~long), FACE)


@torch.no_grad()
def find_parts(backbone: Backbone, data: Dataset, count: int, seconds: float) -> tuple[list[str], Tensor]:
    """Return the names of the parts, and labels (pictures, side, side) of as many pictures as `seconds` allow."""
    until = time.monotonic() + seconds
    box = _used_box(data)
    side = data.small.shape[1]
    zoom = data.large.shape[1] // side
    model = PartsModel(PartsSettings(slots=count, image_size=SIDE))

    def close_up(row: int) -> Pixels:
        rows, columns = (slice(zoom * span.start, zoom * span.stop) for span in box)
        return data.large[row, rows, columns].numpy().copy()

    looks = list[Look]()
    for row in track(range(min(FITTED_ON, data.trained_on)), "Finding parts"):
        looks.append(look(backbone, close_up(row), SIDE))
        if len(looks) >= FEWEST_PICTURES and time.monotonic() > until - seconds / 2:
            break
    _divide(model, looks)
    name_heads(model, backbone, [close_up(row) for row in range(min(len(looks), 8))])
    labels = list[Tensor]()
    for row in track(range(min(MOST_LABELLED, data.trained_on)), "Outlining parts"):
        if row >= len(looks) and time.monotonic() > until:
            break
        seen = looks[row] if row < len(looks) else look(backbone, close_up(row), SIDE)
        margins = (box[1].start, side - box[1].stop, box[0].start, side - box[0].stop)
        labels.append(F.pad(_labels(model, seen, data.small[row, *box].numpy().copy()), margins))
    return model.part_names, torch.stack(labels)


def without_slivers(names: list[str], labels: Tensor) -> tuple[list[str], Tensor]:
    """Merge each very small part into the part of the subject that it borders most."""
    areas = labels.flatten().bincount(minlength=len(names))[1:]
    sliver = 1 + int(areas.argmin())
    if len(names) <= 3 or areas.min() >= SLIVER * areas.sum():
        return names, labels
    around = F.max_pool2d((labels == sliver).float(), 3, 1, 1).bool() & (labels != sliver)
    merged = labels.masked_fill(labels == sliver, 1 + int(labels[around].bincount(minlength=len(names))[1:].argmax()))
    return without_slivers(names[:sliver] + names[sliver + 1 :], merged - (merged > sliver).byte())
