"""Telling photographs of people from drawings, with no model: drawings are flat between their edges."""

import numpy as np
import scipy
from PIL import Image, ImageChops

from slotpaint.imaging.pictures import on_white, shrink

SIDE = 128
# Neighbouring grey levels that differ by this much are an edge.
EDGE = 24
# With this share of smooth shading, a picture is a photograph.
MUCH_SHADING = 0.25
# With this share, it is one if it also shows skin.
SOME_SHADING = 0.1
# It shows skin if this share of it is shading in the colours of skin.
SOME_SKIN = 0.02
# Against a plain wall, what counts is the share of the detail that is shading.
SHADED_DETAIL = 0.3


def is_photograph(picture: Image.Image) -> bool:
    reduced = on_white(shrink(picture, 4 * SIDE, Image.Resampling.BOX))
    # A plain border would count against a small photograph within it.
    within = ImageChops.difference(reduced, Image.new("RGB", reduced.size, reduced.getpixel((0, 0)))).getbbox()
    small = shrink(reduced.crop(within), SIDE, Image.Resampling.BOX)
    if min(small.size) < 3:
        return False
    grey, blue, red = np.moveaxis(np.asarray(small.convert("YCbCr"), np.int16), -1, 0)
    steps = np.maximum(abs(np.diff(grey, axis=0))[:, :-1], abs(np.diff(grey, axis=1))[:-1])
    shaded = (scipy.ndimage.minimum_filter(steps, 3) > 0) & (scipy.ndimage.maximum_filter(steps, 3) < EDGE)
    skin = ((red > 133) & (red < 180) & (blue > 85) & (blue < 130))[:-1, :-1]
    enough = shaded.mean() > SOME_SHADING or shaded.sum() > SHADED_DETAIL * (steps > 1).sum()
    return bool(shaded.mean() > MUCH_SHADING or (enough and (shaded & skin).mean() > SOME_SKIN))
