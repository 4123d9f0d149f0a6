"""`/similar` over HTTP in a library of a million slots, beside exact search: python benchmarks/large_library.py

No model has a million slots to hand. These are blends of two shipped slots of one concept, plus noise.

With a PHOTOGRAPH of a person, it measures time and space up to a thousand kept slots instead. Those differ by a stroke.
"""

import base64
import os
import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import httpx
import torch
from serving import server

from slotpaint.folders import SHIPPED
from slotpaint.library.file import LibraryFile
from slotpaint.library.index import appearance

COUNT = 1_000_000
WIDTH = 96
KEPT_COUNTS = (1, 71, 1000)


def blends(library, count):
    concepts = torch.tensor([library.concepts.index(entry.concept) for entry in library.entries])
    order = concepts.argsort()
    sizes = concepts.bincount()
    first = torch.randint(len(concepts), (count,))
    second = order[(sizes.cumsum(0) - sizes)[concepts[first]] + (torch.rand(count) * sizes[concepts[first]]).long()]
    vectors = library.vectors[first].lerp(library.vectors[second], torch.rand(count, 1) / 2)
    return first, (vectors + 0.1 * torch.randn_like(vectors)).half().float()


def milliseconds(replies):
    return f"{1000 * statistics.median(reply.raise_for_status().elapsed.total_seconds() for reply in replies):.0f} ms"


def keep_many(client, database, model, picture, selector):
    image = base64.b64encode(Path(picture).read_bytes()).decode()
    slots, kept = f"/models/{model}/slots", []
    for count in KEPT_COUNTS:
        for number in range(len(kept), count):
            dot = {"points": [[0.45 + number % 32 / 300, 0.25 + number // 32 / 300]], "radius": 0.004, "erase": True}
            body = {"image": image, "selector": selector | {"strokes": [dot]}}
            kept.append(client.post(slots, json=body))
        tile = kept[-1].json()
        requests = {
            "/similar": ("POST", "/similar", {"model": model, "slot": {"id": tile["id"]}}),
            "concepts": ("GET", f"/models/{model}/concepts", None),
            "a page": ("GET", f"/models/{model}/concepts/{tile['concept']}/slots?limit=1", None),
            "a thumbnail": ("GET", tile["thumbnail"], None),
        }
        times = [
            f"{name} {milliseconds(client.request(method, path, json=body) for _ in range(15))}"
            for name, (method, path, body) in requests.items()
        ]
        ids = {reply.json()["id"] for reply in kept}
        size = database.stat().st_size / 10**6
        print(f"{model}, {len(ids)} kept: {size:.2f} MB, keeping {milliseconds(kept[-15:])},", ", ".join(times))
    deleting = milliseconds([client.delete(f"{slots}/{id}") for id in ids])
    print(f"{model}, all deleted: {database.stat().st_size / 10**6:.2f} MB, {deleting} each", flush=True)


def kept_slots(photograph):
    cases = (
        ("photos", photograph, {"box": [0.3, 0.1, 0.7, 0.55]}),
        ("portraits", photograph, {"concept": "hair"}),
        ("avatars", SHIPPED / "avatars" / "samples" / "1.png", {"concept": "hair"}),
    )
    with tempfile.TemporaryDirectory() as data_dir, tempfile.TemporaryDirectory() as portraits:
        shutil.copy(photograph, portraits)
        env = os.environ | {"SLOTPAINT_PORTRAITS": portraits}
        with server("--data-dir", data_dir, env=env) as (url, *_), httpx.Client(base_url=url, timeout=600) as client:
            for case in cases:
                keep_many(client, Path(data_dir) / "work.sqlite3", *case)


def main():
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
    kept_slots(sys.argv[1]) if sys.argv[1:] else main()
