"""Score the same edits with each way to run the frozen networks: python benchmarks/runtime_scores.py FOLDER

FOLDER is as `photo_swaps.py` takes it. `portraits` swaps hair between its photographs, and `photos` cuts out and
removes an object that is pasted into them.
"""

import argparse
import random
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import torch
from photo_swaps import cases, judge, means
from runtimes import PlainDinov2, PlainSam, in_int8

import slotpaint
from slotpaint.evaluation.cutouts.measures import measure_pasted
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.sam2 import Outlines, Sam


def in_place_of_ours(dinov2, sam):
    return [
        patch.object(Backbone, "__call__", lambda _, images: dinov2(images)),
        patch.object(Sam, "embed", lambda _, image: sam(image)),
        patch.object(Sam, "outline", lambda _, *prompts: Outlines(*sam.outline(*prompts))),
    ]


def scores(patches, pairs, photographs):
    with ExitStack() as stack:
        for each in patches:
            stack.enter_context(each)
        portraits, photos = (slotpaint.load(name, device="cpu") for name in ("portraits", "photos"))
        swaps = means([judge(portraits, *pair)[0] for pair in pairs])
        pasted = measure_pasted(photos, photographs, [], random.Random(0)).figures
    return swaps | {"click's IoU": pasted["iou"], "removal's PSNR": pasted["removal_psnr"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--swaps", type=int, default=36)
    parser.add_argument("--objects", type=int, default=16)
    args = parser.parse_args()
    torch.set_num_threads(1)
    pairs, others = cases(args.folder, args.swaps, random.Random(0))
    plain = PlainDinov2(), PlainSam()
    ways = {
        "transformers, float32": in_place_of_ours(*plain),
        "Slotpaint": [],
        "transformers, int8": in_place_of_ours(*map(in_int8, plain)),
    }
    for way, patches in ways.items():
        figures = scores(patches, pairs, others[: args.objects])
        print(way, *(f"{name} {value:.4f}" for name, value in figures.items()), sep=", ", flush=True)


if __name__ == "__main__":
    main()
