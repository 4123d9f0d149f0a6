"""Tell a photograph from a drawing, with no model."""

import numpy as np
from PIL import Image, ImageChops

from slotpaint.imaging.flatness import are_flat
from slotpaint.imaging.pictures import on_white, shrink

SIDE = 512


def is_photograph(picture: Image.Image) -> bool:
    small = on_white(shrink(picture, SIDE, Image.Resampling.NEAREST))
    # A plain border would count against a small photograph within it.
    within = ImageChops.difference(small, Image.new("RGB", small.size, small.getpixel((0, 0)))).getbbox()
    return within is not None and not are_flat([np.asarray(small.crop(within))])
