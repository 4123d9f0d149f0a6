"""Shadows: the one that an object casts in its own picture, and those that are drawn under an object that is placed."""

from typing import NamedTuple

import numpy as np
import torch

from slotpaint.model.cutouts import Cutout
from slotpaint.model.families.cutouts.matting import surroundings
from slotpaint.model.families.cutouts.shadow_network import SIDE, ShadowNetwork, shadow_inputs
from slotpaint.model.filters import blur, dilate, fill, floats, ramp, resize, touching
from slotpaint.model.portraits import Floats

# The network sees this many of an object's longer sides past its box.
CONTEXT = 1.15
# Less than this share of the light is taken to be no shadow, so that the pixels there stay as they are.
FAINTEST = 0.015
CONTACT_STRENGTH = 0.4


class Shadow(NamedTuple):
    rows: slice
    columns: slice
    blocked: Floats
    """(SIDE, SIDE), stretched over the rows and columns: the share of the light that the object blocks."""

    def full_size(self) -> Floats:
        return resize(self.blocked, (self.rows.stop - self.rows.start, self.columns.stop - self.columns.start))


@torch.inference_mode()
def find_shadow(network: ShadowNetwork, cutout: Cutout) -> Shadow:
    """Return an object's shadow. Behind the object, it carries on from what shows around it."""
    box = surroundings(cutout, CONTEXT * max(cutout.mask.shape))
    mask = floats(resize(cutout.whole_mask()[box], (SIDE, SIDE)))
    inputs = shadow_inputs(floats(resize(cutout.picture[box], (SIDE, SIDE))), mask)
    blocked = network(inputs[None].to(network.head.weight.device))[0].sigmoid().cpu().numpy()
    blocked = (blocked - FAINTEST).clip(0, 0.9) * touching(blocked > FAINTEST, dilate(mask, 3) > 0.5)
    return Shadow(*box, fill(blocked, dilate(mask, 0.6) < 0.1))


def contact_shadow(opacity: Floats, size: float) -> Floats:
    """Return the share of light (height, width) that an object of that opacity and size blocks just under itself."""
    lowered = np.roll(opacity, round(0.03 * size) + 1, 0)
    lowered[: round(0.03 * size) + 1] = 0
    rows = np.flatnonzero(opacity.any(1))
    towards_foot = ramp(np.arange(len(opacity))[:, None], rows[0], rows[-1] + 1) ** 2
    return CONTACT_STRENGTH * blur(lowered * (0.25 + 0.75 * towards_foot), 0.035 * size + 0.5)
