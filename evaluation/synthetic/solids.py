"""Objects with exact masks, to paste into photographs."""

import random
from dataclasses import replace

import numpy as np
from PIL import Image

from slotpaint.training.synthetic.worlds import WORLDS

SIDE = 768


def random_solid(rng: random.Random) -> Image.Image:
    """Return a plain or patterned cube, sphere or cylinder as RGBA."""
    world = WORLDS[rng.choice(["shapes", "textured-scenes"])]
    scene = world.scene(rng)
    picture, labels = world.render(replace(scene, objects=scene.objects[:1]), SIDE)
    picture.putalpha(Image.fromarray((labels > 0) * np.uint8(255)))
    return picture
