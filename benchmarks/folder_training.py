"""Train on a folder of portraits with no masks, and score the held-out ones.

python benchmarks/folder_training.py STYLE WORK_DIR [--minutes 15] [--pictures 3000]

The hair slot is the one slot number that best matches the hair over all pictures. The baselines are the average
hair mask and the average picture.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import portraits
import torch
import torch.nn.functional as F
from PIL import Image

import slotpaint
from slotpaint.imaging.pictures import to_image, to_tensor
from slotpaint.model.decoding.batch import decode
from slotpaint.model.interface import Prompt


def iou(masks, truth):
    return (masks & truth).sum((-2, -1)) / (masks | truth).sum((-2, -1)).clamp_min(1)


def psnr(a, b):
    return float((-10 * (a - b).square().mean((1, 2, 3)).log10()).mean())


@torch.inference_mode()
def score(style, folder, work):
    model = slotpaint.load(style, data_dir=work).model
    names = json.loads((work / "models" / style / "held_out.json").read_text())["pictures"].values()
    large = torch.stack([to_tensor(Image.open(folder / name)) for name in names])
    images = F.adaptive_avg_pool2d(large, model.settings.image_size)
    hair = torch.from_numpy(np.stack([portraits.hair_mask(style, int(Path(name).stem)) for name in names]))
    hair = F.adaptive_avg_pool2d(hair.float(), images.shape[-1]) > 0.5
    found = model.encode(images)

    def draw(slots):
        return torch.cat([model.paint(decode(model, [*map(Prompt, some)]), portraits.SIZE) for some in slots.split(16)])

    drawn = draw(found.slots)
    haired = hair.float().mean((1, 2)) > 0.005
    owned = found.masks.argmax(1, keepdim=True) == torch.arange(model.settings.slots)[:, None, None]
    overlaps = iou(owned, hair[:, None])[haired]
    best = int(overlaps.mean(0).argmax())
    print(f"{style}: {len(images)} held-out pictures, {int(haired.sum())} with hair, {model.settings.slots} slots")
    print(
        f"hair IoU {overlaps[:, best].mean():.3f} (each picture's own best slot {overlaps.amax(1).mean():.3f},", end=" "
    )
    print(f"the average mask {iou(hair[haired].float().mean(0) > 0.4, hair[haired]).mean():.3f})")
    print(f"from slots {psnr(F.adaptive_avg_pool2d(drawn, images.shape[-1]), images):.1f} dB as read,", end=" ")
    print(f"{psnr(drawn, large):.1f} dB as painted (the average picture {psnr(images.mean(0), images):.1f} dB)")

    swapped = found.slots[:10].clone()
    swapped[:, best] = swapped[:, best].roll(1, 0)
    masks = F.interpolate(found.masks[:10, best, None], portraits.SIZE).expand(-1, 3, -1, -1)
    rows = (large[:10], drawn[:10], masks, large[:10].roll(1, 0), draw(swapped))
    to_image(torch.cat([torch.cat(list(row), 2) for row in rows], 1)).save(work / f"{style}.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("style")
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", default="15")
    parser.add_argument("--pictures", type=int, default=3000)
    args = parser.parse_args()
    folder = args.work / "pictures" / args.style
    portraits.write_folder(folder, args.style, args.pictures)
    if not (args.work / "models" / args.style).exists():
        start = time.monotonic()
        command = ["train", folder, "--name", args.style, "--minutes", args.minutes, "--data-dir", args.work]
        subprocess.run([sys.executable, "-m", "slotpaint", *command], check=True)
        print(f"the command took {(time.monotonic() - start) / 60:.2f} minutes")
    score(args.style, folder, args.work)


if __name__ == "__main__":
    main()
