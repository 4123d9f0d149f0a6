"""Turn coarse masks into masks that follow the picture's own edges."""

import math

import numpy as np
import torch

from slotpaint.model.families.parts.looking import bilateral_points, nearness
from slotpaint.model.filters import band_sum, mix, ramp, resize, scaled
from slotpaint.model.matting import Matte, with_matte
from slotpaint.model.portraits import BACKGROUND, Floats, Pixels
from slotpaint.model.transforms import scaled_shape

SIDE = 128
"""The vote is taken on about as many pixels as a square of this side."""
VOTER_STEP = 5
REACH = 0.1
VOTE = 3.0
# A part whose logit is this far below the best cannot win a pixel. Colour alone would give dark eyes to dark hair.
OUT_OF_THE_RUNNING = 6.0
STEPS = 2


def voted(picture: Pixels, masks: Floats) -> Floats:
    """Return small masks (height, width, parts) after a few mean-field steps of a dense CRF.

    In each, nearby pixels of one colour vote on their part.
    """
    shape = scaled_shape(picture.shape, SIDE / math.sqrt(picture.size / 3), least=VOTER_STEP)
    points = bilateral_points(resize(picture, shape), REACH * SIDE)
    start = VOTER_STEP // 2
    voters = torch.arange(len(points)).view(shape)[start::VOTER_STEP, start::VOTER_STEP].flatten()
    kernel = nearness(points, points[voters])
    weight = VOTE / (kernel.sum(1, keepdim=True) + 0.01)
    prior = torch.from_numpy(resize(np.log(masks + np.float32(1e-3)), shape)).flatten(0, 1)
    prior = prior - 20 * (prior < prior.amax(1, keepdim=True) - OUT_OF_THE_RUNNING)
    belief = prior.softmax(1)
    for _ in range(STEPS):
        belief = (prior + weight * (kernel @ belief[voters])).softmax(1)
    return belief.view(*shape, -1).numpy()


def matted(picture: Pixels, coarse: Floats, unit: float, part: int = BACKGROUND) -> tuple[Floats, Pixels]:
    """Return masks at the picture's size, with a matte along the outline of `part`, and the colours inside it.

    For the background, those are the subject's colours. `unit` pixels are about a sixth of the subject's size.
    """
    masks = resize(coarse, picture.shape)
    crisp = np.square(np.square(masks))
    crisp = scaled(crisp, 1 / band_sum(crisp))
    outline = np.ascontiguousarray(masks[..., part])
    alpha, colours = Matte(picture, 1 - outline if part == BACKGROUND else outline, unit).with_colours()
    if part != BACKGROUND:
        return with_matte(crisp, part, alpha), colours
    # A subject has colours of many kinds, so only the pixels that are mixed with the background are changed.
    return with_matte(crisp, part, 1 - alpha), mix(colours, picture, ramp(alpha, 0.7, 0.98))
