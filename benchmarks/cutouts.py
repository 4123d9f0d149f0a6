"""Speed and memory of `photos` on a real server, beside a baseline: python benchmarks/cutouts.py PICTURE...

Each picture is resized to 1,024 px on its longer side. The first one only warms the server up.
"""

import statistics
import sys
from itertools import cycle

import httpx
from load import encoded, timed
from PIL import Image, ImageOps
from serving import megabytes, server

SIDE = 1024
CLICKS = 6


def steps(client, picture):
    """Yield the name and the milliseconds of each thing that a user does with a new picture."""

    def post(path, **body):
        ms, reply = timed(client, path, json={"model": "photos", "image": image} | body)
        return ms, reply.raise_for_status().json()

    image = encoded(picture, "JPEG")
    ms, reply = post("/decompose")
    yield "All the objects of a new picture", ms
    yield "Baseline, the same request once it is read", post("/decompose")[0]
    for slot in sorted(reply["slots"][1:], key=lambda slot: -slot["area"])[:3]:
        target = {"index": slot["index"]}
        yield "Removing an object", post("/replace_slot", target=target, replacement=None)[0]
        yield "Moving it", post("/replace_slot", target=target, replacement={"place": [0.6, 0.6]})[0]
        yield "Replacing it", post("/replace_slot", target=target, replacement={"concept": "object"})[0]
    # The mirrored picture has not been read, and its objects are at known places.
    image = encoded(ImageOps.mirror(picture), "JPEG")
    centres = cycle(slot["centre"] for slot in reply["slots"][1:])
    for number, (x, y) in zip(range(CLICKS), centres, strict=False):
        at = 1 - x + 0.002 * number, y
        yield "A later click" if number else "The first click", post("/select", target={"at": at})[0]
    yield "A click anywhere", post("/select", target={"at": (0.1, 0.9)})[0]


def main(paths):
    pictures = [ImageOps.contain(Image.open(path).convert("RGB"), (SIDE, SIDE)) for path in paths]
    times = {}
    with server("--device", "cpu") as (url, process, _), httpx.Client(base_url=url, timeout=300) as client:
        list(steps(client, pictures[0]))
        for picture in pictures[1:]:
            for name, ms in steps(client, picture):
                times.setdefault(name, []).append(ms)
        for name, values in times.items():
            print(f"{name}: {statistics.median(values):.0f} ms, and at most {max(values):.0f} ms")
        print(f"Peak memory: {megabytes(process.pid):.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1:])
