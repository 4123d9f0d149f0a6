"""A server's memory, and a library of a million slots: python benchmarks/memory.py COMMAND --help. Linux only."""

import json
import os
import shutil
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import httpx
import torch
from PIL import Image, ImageCms, ImageOps
from serving import encoded, megabytes, reset_peak, server, subcommands

from slotpaint.folders import SHIPPED
from slotpaint.library.file import LibraryFile
from slotpaint.library.index import appearance

UNLIMITED = """
from slotpaint.cli import main
from slotpaint.server import budget
budget.BUDGET = budget.LARGEST = 10**12
main()
"""
LARGEST_SIDE = 7200
MIXES = ("flat", "largest", "transparent", "mixed", "strokes", "bodies", "unlimited")
COUNT, WIDTH = 1_000_000, 96


def wide_profile():
    """sRGB's profile with a purer red, so that a picture keeps its own pixels too, as a phone's does."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    entry = profile.index(b"rXYZ")
    profile[int.from_bytes(profile[entry + 4 : entry + 8]) + 10] += 16
    return bytes(profile)


class Requests:
    def __init__(self, photograph):
        self.pictures = {name: SHIPPED / name / "samples" / "1.png" for name in ("avatars", "scenes")}
        self.pictures |= {"photos": self.pictures["scenes"], "portraits": photograph}

    def picture(self, model, side):
        return Image.open(self.pictures[model]).convert("RGB").resize((side, side), Image.Resampling.BILINEAR)

    def edit(self, model, image, **fields):
        target = {"concept": "hair"} if model in ("avatars", "portraits") else {"index": 1}
        new = {"concept": "hair" if model == "avatars" else "object"}
        if model == "portraits":
            new = {"image": encoded(self.picture(model, 400).transpose(Image.Transpose.FLIP_LEFT_RIGHT)), **target}
        return "/replace_slot", {"model": model, "image": image, "target": target, "replacement": new} | fields

    def swap(self, model, side, **fields):
        return self.edit(model, encoded(self.picture(model, side)), **fields)

    def every_model(self):
        """Use each, and fill the caches of those that keep pixels."""
        drawn = [folder.name for folder in SHIPPED.iterdir() if (folder / "library.npz").exists()]
        reads = [("photos", 2048 + more) for more in range(4)] + [("portraits", 3100 + more) for more in range(3)]
        return [("/shuffle", {"model": name}) for name in drawn] + [
            ("/select", {"model": model, "image": encoded(self.picture(model, side)), "target": {"at": [0.5, 0.5]}})
            for model, side in reads
        ]

    def flat(self):
        """16 flat PNGs of 50 megapixels"""
        return [self.edit("avatars", encoded(Image.new("1", (7071, 7071 - less), 1), "PNG")) for less in range(16)]

    def largest(self):
        """A wide-gamut swap of 52 megapixels in each kind of model"""
        models = ("portraits", "photos", "avatars")
        return [
            self.edit(model, encoded(self.picture(model, LARGEST_SIDE), icc_profile=wide_profile())) for model in models
        ]

    def transparent(self):
        """A transparent swap of 50 megapixels in each kind of model"""
        requests = []
        for model in ("portraits", "photos", "avatars"):
            (picture := self.picture(model, 7071)).putalpha(254)
            requests.append(self.edit(model, encoded(picture, "PNG", compress_level=1)))
        return requests

    def mixed(self):
        """9 edits of 12 megapixels in four models, among 30 small requests"""
        large = [self.swap(model, 3480 + more) for more in range(2) for model in self.pictures]
        large.append(self.swap("avatars", 3480, replacement={"colour": "red", "scale": 1.2}))
        return large + [("/shuffle", {"model": ("shapes", "digits", "stacks")[n % 3], "seed": n}) for n in range(30)]

    def strokes(self):
        """Two strokes on an 8000 x 6000 JPEG, in each kind of model and each route that takes them"""
        strokes = [{"points": [[0.1, y], [0.9, y]], "radius": 0.1, "erase": y > 0.5} for y in (0.2, 0.8)]
        requests = []
        for model in self.pictures:
            picture = ImageOps.pad(self.picture(model, 6000), (8000, 6000), color="white")
            _, edit = self.edit(model, encoded(picture))
            given = {"model": model, "image": edit["image"]}
            target = edit["target"] | {"strokes": strokes}
            slot = target | {"image": edit["image"]}
            requests += [(path, given | {"target": target}) for path in ("/cutout", "/select")]
            requests += [
                (f"/models/{model}/slots", given | {"selector": target}),
                ("/replace_slot", edit | {"target": target}),
                ("/replace_slot", edit | {"target": target, "replacement": None}),
                ("/replace_slot", edit | {"replacement": edit["replacement"] | {"strokes": strokes}}),
                ("/compose", {"model": model, "slots": [slot]}),
                ("/similar", {"model": model, "slot": slot}),
            ]
            requests += [("/locate", {"model": model, "slot": slot})] * (model in ("photos", "portraits"))
        return requests

    def bodies(self):
        """8 bodies of 88 MB"""
        noise = Image.frombytes("RGB", (4690, 4690), os.urandom(3 * 4690**2))
        path, body = self.edit("avatars", encoded(noise, "BMP"))
        return [(path, json.dumps(body).encode())] * 8


def crowd(client, process, requests, at_once=64):
    causes = set()

    def send(request):
        path, body = request
        start = time.monotonic()
        content = body if isinstance(body, bytes) else json.dumps(body)
        reply = client.post(path, content=content, headers={"Content-Type": "application/json"})
        if reply.is_error:
            causes.add(reply.json()["detail"])
        return reply.status_code, time.monotonic() - start

    reset_peak(process.pid)
    with ThreadPoolExecutor(at_once) as pool:
        replies = list(pool.map(send, requests))
    slowest = max((seconds for status, seconds in replies if status in (413, 503)), default=None)
    peak, after = (megabytes(process.pid, kind) * 2**20 / 10**6 for kind in ("VmHWM", "VmRSS"))
    refusals = "" if slowest is None else f", the slowest refusal in {slowest:.1f} s {sorted(causes)}"
    return f"peak {peak:.0f} MB, then {after:.0f} MB; {dict(Counter(status for status, _ in replies))}{refusals}"


def crowds(photograph: Path, *, mixes=MIXES):
    """Give the peak under crowds of large requests. The photograph shows a person.

    The mix `unlimited` is the first crowd again, with no limit on memory, and takes about 15 GB.
    """
    requests = Requests(photograph)
    with tempfile.TemporaryDirectory() as no_portraits:
        env = os.environ | {"SLOTPAINT_PORTRAITS": no_portraits}
        with server(env=env) as (url, process, _), httpx.Client(base_url=url, timeout=600) as client:
            for mix in (getattr(requests, name) for name in mixes if name != "unlimited"):
                print(f"Every model, one request at a time: {crowd(client, process, requests.every_model(), 1)}")
                at_once = 1 if mix == requests.strokes else 64
                print(f"{mix.__doc__}: {crowd(client, process, mix(), at_once)}", flush=True)
    if "unlimited" in mixes:
        with server(program=("-c", UNLIMITED)) as (url, process, _), httpx.Client(base_url=url, timeout=600) as client:
            print(f"{requests.flat.__doc__}, with no limit: {crowd(client, process, requests.flat())}")


def blends(library, count):
    concepts = torch.tensor([library.concepts.index(entry.concept) for entry in library.entries])
    order = concepts.argsort()
    sizes = concepts.bincount()
    first = torch.randint(len(concepts), (count,))
    second = order[(sizes.cumsum(0) - sizes)[concepts[first]] + (torch.rand(count) * sizes[concepts[first]]).long()]
    vectors = library.vectors[first].lerp(library.vectors[second], torch.rand(count, 1) / 2)
    return first, (vectors + 0.1 * torch.randn_like(vectors)).half().float()


def library():
    """Time `/similar` beside exact search, in a million slots that are blends of two shipped ones, plus noise."""
    torch.manual_seed(0)
    shipped = LibraryFile.load(SHIPPED / "avatars")
    (rows, vectors) = blends(shipped, COUNT)
    (_, queries) = blends(shipped, 200)
    entries = [replace(shipped.entries[row], id=str(n), listed=True) for n, row in enumerate(rows.tolist())]
    with tempfile.TemporaryDirectory() as data_dir:
        folder = shutil.copytree(SHIPPED / "avatars", Path(data_dir) / "models" / "large")
        replace(shipped, entries=entries, vectors=vectors).save(folder)
        with server("--data-dir", data_dir) as (url, *_), httpx.Client(base_url=url, timeout=600) as client:
            bodies = [{"model": "large", "slot": {"vector": query}, "k": 10} for query in queries.tolist()]
            first, *replies = (client.post("/similar", json=body).raise_for_status() for body in (bodies[0], *bodies))
    torch.set_num_threads(1)
    directions = appearance(vectors, WIDTH)
    start = time.perf_counter()
    exact = [set((directions @ query).topk(10).indices.tolist()) for query in appearance(queries, WIDTH)]
    print(f"exact search, with no HTTP: {1000 * (time.perf_counter() - start) / len(queries):.1f} ms")
    found = [{int(slot["id"]) for slot in reply.json()["slots"]} for reply in replies]
    print(f"/similar: {1000 * statistics.median(reply.elapsed.total_seconds() for reply in replies):.1f} ms,", end=" ")
    print(f"recall@10 {statistics.mean(len(a & b) / 10 for a, b in zip(found, exact, strict=True)):.3f},", end=" ")
    print(f"{first.elapsed.total_seconds():.0f} s to load and index")


if __name__ == "__main__":
    subcommands(__doc__, crowds, library)
