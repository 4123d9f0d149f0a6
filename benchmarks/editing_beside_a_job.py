"""The time of an edit on an idle server, and beside a job of each kind that learns from a folder.

python benchmarks/editing_beside_a_job.py FOLDER [--portraits FOLDER] [--presets NAME ...] [--seconds N]

With `--portraits`, it also edits photographs from that folder, which should have at least a hundred.
"""

import argparse
import base64
import statistics
import time
from collections import defaultdict
from itertools import count, cycle
from pathlib import Path

import httpx
from serving import server

from slotpaint.folders import SHIPPED
from slotpaint.imaging.files import pictures_in
from slotpaint.server.learning.kinds import KINDS

BATCH = 200
# A person pauses between edits, and the job runs then.
PAUSE_SECONDS = 0.3


def encoded(file):
    return base64.b64encode(file.read_bytes()).decode()


def edits(portraits):
    """By name, an endless supply of bodies for `/replace_slot`."""
    hair = {"concept": "hair"}
    avatar = {"image": encoded(SHIPPED / "avatars/samples/1.png"), "target": hair, "replacement": hair}
    supplies = {"An avatar's hair": (avatar | {"seed": seed} for seed in count())}
    if portraits:
        wearer, donor, *others = pictures_in(portraits)
        swap = {"model": "portraits", "target": hair, "replacement": hair | {"image": encoded(donor)}}
        supplies["A photograph's hair"] = (swap | {"image": encoded(wearer), "seed": seed} for seed in count())
        supplies["A new photograph's hair"] = (swap | {"image": encoded(file)} for file in cycle(others))
    return supplies


def measure(client, supplies, seconds, goes_on=lambda: True):
    """Each edit's times in ms."""
    times = defaultdict(list)
    end = time.monotonic() + seconds
    while not times or (time.monotonic() < end and goes_on()):
        for name, bodies in supplies.items():
            body = next(bodies)
            time.sleep(PAUSE_SECONDS)
            start = time.perf_counter()
            client.post("/replace_slot", json=body).raise_for_status()
            times[name].append(1000 * (time.perf_counter() - start))
    return times


def report(title, times, idle):
    print(title)
    for name, values in times.items():
        median, slow = statistics.median(values), sorted(values)[int(0.9 * len(values))]
        ratio = median / statistics.median(idle[name])
        print(f"  {name}: median {median:.0f} ms ({ratio:.2f} of idle), 90% in {slow:.0f} ms, of {len(values)} edits")


def upload(client, files):
    id = client.post("/uploads").json()["id"]
    for start in range(0, len(files), BATCH):
        batch = [("files", (file.name, file.read_bytes())) for file in files[start : start + BATCH]]
        client.post(f"/uploads/{id}/files", files=batch).raise_for_status()
    return id


def beside_a_job(client, supplies, seconds, body):
    path = "/jobs/" + client.post("/jobs", json=body).raise_for_status().json()["id"]

    def is_in(*states):
        job = client.get(path).json()
        assert job["state"] != "failed", job["problem"]
        return job["state"] in states

    while is_in("waiting", "running") and not client.get(path).json()["stage"]:
        time.sleep(0.2)
    times = measure(client, supplies, seconds, lambda: is_in("running"))
    client.post(f"{path}/cancel")
    while is_in("cancelling"):
        time.sleep(0.2)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--portraits", type=Path)
    parser.add_argument("--presets", nargs="+", default=[kind.preset for kind in KINDS])
    parser.add_argument("--seconds", type=float, default=40, help="of editing, when idle and beside each job")
    options = parser.parse_args()
    supplies = edits(options.portraits)
    with server() as (url, _, _), httpx.Client(base_url=url, timeout=None) as client:
        id = upload(client, pictures_in(options.folder))
        # The first edits load their models.
        measure(client, supplies, 0)
        report("Idle", idle := measure(client, supplies, options.seconds), idle)
        for preset in options.presets:
            times = beside_a_job(client, supplies, options.seconds, {"upload": id, "preset": preset})
            report(f"Beside {preset}", times, idle)


if __name__ == "__main__":
    main()
