"""The shadow that an object casts in its own picture."""

from typing import NamedTuple

import torch

from slotpaint.model.cutouts import Cutout
from slotpaint.model.families.cutouts.shadow_network import SIDE, ShadowNetwork, shadow_inputs
from slotpaint.model.filters import dilate, fill, floats, resize, touching
from slotpaint.model.portraits import Floats

# The network sees this many of an object's longer sides past its box.
CONTEXT = 1.15
# Less than this share of the light is taken to be no shadow, so that the pixels there stay as they are.
FAINTEST = 0.015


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
    box = cutout.surroundings(CONTEXT * max(cutout.mask.shape))
    mask = floats(resize(cutout.whole_mask()[box], (SIDE, SIDE)))
    inputs = shadow_inputs(floats(resize(cutout.picture[box], (SIDE, SIDE))), mask)
    blocked = network(inputs[None].to(network.head.weight.device))[0].sigmoid().cpu().numpy()
    blocked = (blocked - FAINTEST).clip(0, 0.9) * touching(blocked > FAINTEST, dilate(mask, 3) > 0.5)
    return Shadow(*box, fill(blocked, dilate(mask, 0.6) < 0.1))
