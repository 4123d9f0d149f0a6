"""A real server under load, with its clients on the same machine: python benchmarks/load.py [REQUESTS]"""

import base64
import io
import random
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
from edits import rendered, whole_avatar
from PIL import Image
from serving import megabytes, server

WHOLE = [{"concept": name} for name in ("background", "hair", "clothes", "face")]


def encoded(picture, format="PNG"):
    buffer = io.BytesIO()
    picture.save(buffer, format)
    return base64.b64encode(buffer.getvalue()).decode()


def swap(image):
    return {"image": image, "target": {"concept": "hair"}, "replacement": {"concept": "hair"}}


def timed(client, path, **request):
    start = time.perf_counter()
    reply = client.post(path, **request)
    return 1000 * (time.perf_counter() - start), reply


def median(client, path, bodies):
    times = [timed(client, path, json=body) for body in bodies]
    return statistics.median(ms for ms, reply in times if reply.raise_for_status())


def throughput(client, clients, count):
    def compose(seed):
        return client.post("/compose", json={"slots": WHOLE, "seed": seed}).raise_for_status().json()["image"]

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        images = list(pool.map(compose, range(count)))
    return count / (time.perf_counter() - start), images


def speed(client):
    (alone, expected), (crowd, images) = (throughput(client, clients, 300) for clients in (1, 32))
    print(f"/compose a second: {alone:.0f} for one client, {crowd:.0f} for 32 ({crowd / alone:.2f}x);", end=" ")
    print(f"{sum(map(str.__eq__, images, expected))} of {len(images)} pictures the same")


def growth(rng):
    """A fresh server for each size, so that its peak is that size's."""
    for side in (1100, 3480):
        body = swap(encoded(rendered(whole_avatar(rng), side), "JPEG"))
        with server() as (url, process, _), httpx.Client(base_url=url, timeout=60) as client:
            before = megabytes(process.pid)
            took = median(client, "/replace_slot", [body] * 3)
            added = megabytes(process.pid) - before
        print(f"a swap in {side**2 / 1e6:.1f} megapixels: {took:.0f} ms, {added:.0f} MB more")


def refusals(client):
    donor = {"image": encoded(Image.new("1", (7000, 7000))), "concept": "hair"}
    for name, path, request in (
        ("a body of 100 MB", "/compose", {"content": b" " * 101_000_000}),
        ("30 million empty lists", "/compose", {"content": b"[" + b"[]," * 30_000_000 + b"[]]"}),
        ("nesting 100,000 deep", "/compose", {"content": b"[" * 100_000}),
        ("a picture of 144 megapixels", "/replace_slot", {"json": swap(encoded(Image.new("1", (12_000, 12_000))))}),
        ("16 donors of 49 megapixels", "/compose", {"json": {"slots": [donor] * 16}}),
        ("10,000 slots", "/compose", {"json": {"slots": WHOLE * 2500}}),
    ):
        took, reply = timed(client, path, headers={"Content-Type": "application/json"}, **request)
        print(f"{name}: {reply.status_code} in {took:.0f} ms")


def endurance(client, process, rng, count):
    image = encoded(rendered(whole_avatar(rng), 288))
    kinds = [("/replace_slot", swap(image)), ("/compose", {"slots": WHOLE, "temperature": 1.0})]
    kinds += [("/compose", {"slots": WHOLE})] * 2 + [("/similar", {"slot": WHOLE[1]}), ("/compose", {"typo": 1})] * 3

    def send(number):
        path, body = kinds[number % len(kinds)]
        assert client.post(path, json=body | ({} if path == "/similar" else {"seed": number})).status_code in (200, 422)

    with ThreadPoolExecutor(4) as pool:
        for tenth in range(10):
            list(pool.map(send, range(tenth * count // 10, (tenth + 1) * count // 10)))
            print(f"after {(tenth + 1) * count // 10} requests: {megabytes(process.pid, 'VmRSS'):.0f} MB")


def main():
    rng = random.Random("load")
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with server() as (url, process, _), httpx.Client(base_url=url, timeout=60) as client:
        speed(client)
        if count:
            endurance(client, process, rng, count)
        refusals(client)
    growth(rng)


if __name__ == "__main__":
    main()
