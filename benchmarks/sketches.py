"""What a model of objects draws before its transformer and after it.

python benchmarks/sketches.py digits
"""

import argparse
import random

import numpy as np
import torch
from PIL import Image

import slotpaint
from slotpaint.model.decoding.batch import decode
from slotpaint.model.families.objects.network import KIND
from slotpaint.model.interface import Prompt
from slotpaint.training.synthetic.worlds import WORLDS

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("world", choices=["scenes", "stacks", "shapes", "digits"])
parser.add_argument("--cases", type=int, default=100)
args = parser.parse_args()

studio = slotpaint.load(args.world, device="cpu")
world = WORLDS[args.world]
rng = random.Random("scored sketches")
model = studio.model
side = studio.model.settings.image_size
scores = []
with torch.inference_mode():
    for number in range(args.cases):
        picture, _ = world.render(world.scene(rng, -1 - number), model.settings.output_size)
        image = torch.tensor(np.asarray(picture.resize((side, side), Image.Resampling.BOX))).permute(2, 0, 1) / 255
        slots = model.find_slots(image[None])
        present = slots[..., KIND] >= 0
        sketch = model.sketch(slots, present).image
        tokens = model.tokenize(sketch), decode(model, [Prompt(slots[present])])
        pictures = torch.cat([sketch, *map(model.codec.pictures, tokens)])
        scores.append(-10 * (pictures - image).square().mean((1, 2, 3)).log10())
sketch, rounded, drawn = torch.stack(scores).mean(0)
print(f"The sketch: {sketch:.1f} dB. Rounded to tokens: {rounded:.1f} dB. The transformer's tokens: {drawn:.1f} dB.")
