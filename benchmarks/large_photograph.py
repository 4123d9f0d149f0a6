"""Time a hair swap in a 12-megapixel JPEG on a real server: python benchmarks/large_photograph.py PORTRAIT...

Each portrait is enlarged, given a camera's grain, and takes the hair of the next, which is a 1,024 px JPEG.
"""

import base64
import io
import statistics
import sys
import time
from collections import defaultdict

import cv2
import httpx
import numpy as np
from PIL import Image
from serving import megabytes, server

WIDTH, HEIGHT = 3000, 4000
# The side at which the portrait is shown.
FRAMINGS = {"The person fills the picture": 3000, "The person fills a third of its width": 1000}
HAIR = {"concept": "hair"}


def jpeg(picture):
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=92)
    return buffer.getvalue()


def photograph(portrait, side):
    """Put the portrait on a wall that continues its edges."""
    pixels = np.asarray(portrait.resize((side, side), Image.Resampling.BICUBIC))
    top, left = (HEIGHT - side) // 2, (WIDTH - side) // 2
    pixels = cv2.copyMakeBorder(pixels, top, top, left, left, cv2.BORDER_REPLICATE)
    grain = np.random.default_rng(0).integers(0, 9, (HEIGHT, WIDTH, 1), np.uint8).repeat(3, 2)
    return jpeg(Image.fromarray(cv2.add(pixels, grain)))


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def main(paths):
    portraits = [Image.open(path).convert("RGB") for path in paths]
    with server("--device", "cpu") as (url, process, _), httpx.Client(base_url=url, timeout=300) as client:

        def swap(image, donor):
            image, donor = (base64.b64encode(file).decode() for file in (image, donor))
            body = {"model": "portraits", "image": image, "target": HAIR, "replacement": HAIR | {"image": donor}}
            reply = client.post("/replace_slot", json=body, headers={"Accept": "image/jpeg"}).raise_for_status()
            assert Image.open(io.BytesIO(reply.content)).format == "JPEG"

        small = [jpeg(portrait.resize((512, 512))) for portrait in portraits[:2]]
        print(f"The first swap, at 512 px, which loads the networks: {seconds(swap, *small):.2f} s")
        print(f"Baseline, peak memory until then: {megabytes(process.pid):.0f} MB")
        for number, (framing, side) in enumerate(FRAMINGS.items()):
            times = defaultdict(list)
            # Each framing has donors of its own size, so that the server has read none of them.
            donors = [jpeg(portrait.resize((1024 + number,) * 2)) for portrait in portraits[1:] + portraits[:1]]
            for portrait, donor in zip(portraits, donors, strict=True):
                image = photograph(portrait, side)
                times["Both pictures are new"].append(seconds(swap, image, donor))
                times["A second swap, with another donor that it has read"].append(seconds(swap, image, small[1]))
                times["Baseline, only decoding and encoding that JPEG"].append(
                    seconds(lambda file: jpeg(Image.open(io.BytesIO(file))), image)
                )
            print(framing)
            for name, each in times.items():
                print(f"  {name}: {statistics.median(each):.2f} s, and at most {max(each):.2f} s")
        print(f"Peak memory: {megabytes(process.pid):.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1:])
