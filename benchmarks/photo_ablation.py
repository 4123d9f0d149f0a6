"""What the layout decoder and the painter add to the same pipeline without them.

python benchmarks/photo_ablation.py PICTURE...

Each picture is given another's longer hair. The result is read afresh, and given the first hair back, so the picture
itself is the truth. Scores are over what the longer hair covered and the picture's own did not.
"""

import random
import sys
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image

from slotpaint.folders import SHIPPED
from slotpaint.model.checkpoint import load_parts_model, read_checkpoint
from slotpaint.model.decoding.batch import condition_on, decode
from slotpaint.model.families.portraits.layout import to_tokens
from slotpaint.model.families.portraits.settings import CELLS
from slotpaint.model.filters import fill
from slotpaint.model.portraits import HAIR, PartsPrompt
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import backbone_folder

CASES = 96
SIDE = 512
LEAST_PIXELS = 2000


def sketch_alone(model, prompts):
    return condition_on(model, prompts).bias.argmax(-1)


def nearest_part(model, prompts):
    """With no decoder, each hidden cell goes to the parts that show around it."""
    maps = prompts[0].slots[: model.settings.slots, 1:].T.reshape(CELLS, CELLS, -1).numpy().copy()
    hair = maps[..., HAIR] > 0.5
    maps[..., HAIR] = 0
    return to_tokens(torch.from_numpy(np.where(hair, HAIR, fill(maps, maps.sum(-1) > 0.5).argmax(-1)))[None])


def unpainted(swap):
    return swap.drafted


def main(paths):
    folder = SHIPPED / "portraits"
    device = torch.device("cpu")
    rng = random.Random(0)
    model = load_parts_model(folder, read_checkpoint(folder), device)
    backbone = Backbone(backbone_folder(model.pretrained), device)
    variants = {
        "All of it": (decode, model.paint),
        "No transformer, only its sketch": (sketch_alone, model.paint),
        "No layout decoder": (nearest_part, model.paint),
        "No painter": (decode, unpainted),
        "Neither": (nearest_part, unpainted),
    }

    def read(pixels):
        return model.encode(backbone, pixels, model.detect(backbone, pixels))

    def swap(base, donor, decoder=decode):
        prompt = [donor if part == HAIR else base for part in range(model.settings.slots)]
        [code] = model.generate([PartsPrompt(base, prompt)], decoder)
        return model.render(code, base.pixels)

    people = [read(np.array(Image.open(path).convert("RGB").resize((SIDE, SIDE)))) for path in sorted(paths)]
    people.sort(key=lambda person: person.masks[..., HAIR].sum() / person.subject_crop.size**2)
    third = len(people) // 3
    scores = []
    pairs = [(short, long) for short in people[: 2 * third] for long in people[-third:]]
    for short, long in rng.sample(pairs, len(pairs)):
        covered = swap(short, long)
        scored = (covered.masks[..., HAIR] > 127) & (short.masks[..., HAIR] < 25)
        if scored.sum() < LEAST_PIXELS:
            continue
        base = read(covered.pixels)
        row = []
        for decoder, paint in variants.values():
            with patch.object(model, "paint", paint):
                back = swap(base, short, decoder)
            error = np.square((back.pixels[scored].astype(float) - short.pixels[scored]) / 255).mean()
            row.append((100 * (back.masks.argmax(-1) == short.masks.argmax(-1))[scored].mean(), -10 * np.log10(error)))
        scores.append(row)
        if len(scores) == CASES:
            break
    scores = np.array(scores)
    spreads = (scores - scores[:, :1]).std(0) / np.sqrt(len(scores))
    print(f"{len(scores)} cases. After ± is the standard error of the difference from the first row.")
    for name, (right, psnr), (a, b) in zip(variants, scores.mean(0), spreads, strict=True):
        print(f"{name}: {right:.1f}% ± {a:.1f} of pixels in the right part, {psnr:.2f} ± {b:.2f} dB")


if __name__ == "__main__":
    main(sys.argv[1:])
