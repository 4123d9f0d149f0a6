"""Speed and memory of `portraits` on a real server, beside baselines: python benchmarks/photographs.py PICTURE..."""

import itertools
import statistics
import sys
import time

import httpx
import torch
from load import encoded, median
from PIL import Image
from serving import megabytes, server

from slotpaint.model.families.portraits.settings import PortraitSettings
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import backbone_folder

SWAPS = 200
HAIR = {"concept": "hair"}


def frozen_network_alone():
    settings = PortraitSettings()
    times = []
    backbone = Backbone(backbone_folder(settings.pretrained), torch.device("cpu"))
    for _ in range(9):
        start = time.perf_counter()
        backbone(torch.rand(1, 3, settings.image_size, settings.image_size))
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def main(paths):
    large, small = ([encoded(Image.open(p).resize((side, side)), "JPEG") for p in paths] for side in (1024, 512))
    print(f"Baseline, DINOv2 alone on one close-up: {frozen_network_alone():.0f} ms")
    with server("--device", "cpu") as (url, process, _), httpx.Client(base_url=url, timeout=120) as client:
        print(f"Baseline, memory before the first photograph: {megabytes(process.pid):.0f} MB")
        for label, images in (
            ("Reading a new 1,024 px photograph", large),
            ("Reading a new 512 px one", small),
            ("Baseline, the same request once it is read", small),
        ):
            uploads = [{"model": "portraits", "image": image} for image in images]
            print(f"{label}: {median(client, '/decompose', uploads):.0f} ms")
        swaps = [
            {"model": "portraits", "image": image, "target": HAIR, "replacement": HAIR | {"image": donor}}
            for image, donor in itertools.islice(itertools.cycle(itertools.permutations(small, 2)), SWAPS)
        ]
        print(f"A swap at 512 px: {median(client, '/replace_slot', swaps):.0f} ms")
        print(f"Peak memory after {SWAPS} of them: {megabytes(process.pid):.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1:])
