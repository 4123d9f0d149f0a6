"""`/similar` over HTTP in a library of a million slots, beside exact search: python benchmarks/large_library.py

No model has a million slots to hand. These are blends of two shipped slots of one concept, plus noise.
"""

import shutil
import statistics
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


def blends(library, count):
    concepts = torch.tensor([library.concepts.index(entry.concept) for entry in library.entries])
    order = concepts.argsort()
    sizes = concepts.bincount()
    first = torch.randint(len(concepts), (count,))
    second = order[(sizes.cumsum(0) - sizes)[concepts[first]] + (torch.rand(count) * sizes[concepts[first]]).long()]
    vectors = library.vectors[first].lerp(library.vectors[second], torch.rand(count, 1) / 2)
    return first, (vectors + 0.1 * torch.randn_like(vectors)).half().float()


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
    main()
