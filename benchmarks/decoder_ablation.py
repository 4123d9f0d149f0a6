"""What the autoregressive decoder adds to each shipped model that draws: python benchmarks/decoder_ablation.py

Fresh pictures are redrawn from their slots in up to three ways. Each way's tokens go through the model's own painter,
and PSNR is at the size that the model reads.
"""

import argparse
import random
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import slotpaint
from slotpaint.evaluation.synthetic.fresh_avatars import draw_options
from slotpaint.imaging.files import pictures_in, read_file
from slotpaint.imaging.pictures import on_white
from slotpaint.model.decoding.batch import condition_on, decode
from slotpaint.model.interface import Prompt, visible_slots
from slotpaint.model.nn.layers import from_patches
from slotpaint.training.synthetic import avatars
from slotpaint.training.synthetic.worlds import WORLDS

SOURCES = {name: name for name in ("avatars", "scenes", "stacks", "shapes", "digits")} | {"slate": "rooms"}


def fresh_picture(source, rng, number, size):
    if source == "avatars":
        return avatars.render(draw_options(rng), size)
    return WORLDS[source].render(WORLDS[source].scene(rng, -1 - number), size)[0]


def without_transformer(model, prompt):
    """The tokens of the sketch that the slots draw by themselves. The paper's architecture has no sketch."""
    if (bias := condition_on(model, [prompt]).bias) is not None:
        return model.transformer.choose(bias)
    if hasattr(model, "field"):
        return model.tokenize(from_patches(model.field(prompt.slots[None]).sketch, model.settings.patch) + 0.5)
    return None


def without_history(model, prompt):
    """The transformer's tokens when every earlier token is hidden from it, as many were in training."""
    settings = model.settings
    hidden = torch.full((1, settings.tokens, settings.digits), settings.levels)
    return model.transformer.choose(model.transformer(condition_on(model, [prompt]), hidden))


WAYS = {
    "autoregressive": lambda model, prompt: decode(model, [prompt]),
    "no earlier tokens": without_history,
    "no transformer": without_transformer,
}


@torch.inference_mode()
def measure(name, cases, folder, data_dir):
    model = slotpaint.load(name, data_dir=data_dir, device="cpu").model
    side = model.settings.image_size
    rng = random.Random("scored ablations")
    scores = {way: [] for way in WAYS}
    fresh = (fresh_picture(SOURCES[name], rng, number, model.settings.output_size) for number in range(cases))
    for picture in (on_white(read_file(file)) for file in pictures_in(folder)[:cases]) if folder else fresh:
        image = torch.tensor(np.asarray(picture.resize((side, side), Image.Resampling.BOX))).permute(2, 0, 1) / 255
        [slots], [masks] = model.segment(image[None])
        prompt = Prompt(slots[visible_slots(masks.argmax(0), len(slots))])
        for way, draw in WAYS.items():
            if (tokens := draw(model, prompt)) is not None:
                drawn = torch.nn.functional.adaptive_avg_pool2d(model.paint(tokens, model.settings.output_size), side)
                scores[way].append(-10 * float((drawn - image).square().mean().log10()))
    print(name, *(f"{way}: {np.mean(psnrs):.2f} dB" for way, psnrs in scores.items() if psnrs), sep=", ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=list(SOURCES))
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--images", type=Path, help="square pictures that the model never saw, in place of renders")
    parser.add_argument("--data-dir")
    args = parser.parse_args()
    for model_name in args.models:
        measure(model_name, args.cases, args.images, args.data_dir)
