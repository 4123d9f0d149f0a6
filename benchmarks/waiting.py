"""How long a user of `avatars` waits, beside an earlier revision: python benchmarks/waiting.py --baseline REVISION

The two versions take turns, so that a machine whose speed drifts slows both alike.
"""

import argparse
import compileall
import io
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import tomllib
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import httpx
from edits import rendered, whole_avatar
from load import WHOLE, encoded, swap
from serving import family, server

ROOT = Path(__file__).parents[1]
# As the commands do for themselves.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


def installed(source, into):
    """Lay a checkout out as its wheel would, compiled as pip leaves it. Return an environment that imports it."""
    folders = tomllib.loads((source / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
    for package, folder in sorted(folders.items()):
        shutil.copytree(source / folder, into.joinpath(*package.split(".")))
    compileall.compile_dir(into, quiet=1)
    return os.environ | {"PYTHONPATH": str(into)}


def checked_out(revision, into):
    archive = subprocess.run(["git", "archive", revision], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(into, filter="data")
    return into


def processor_seconds(process):
    return sum(sum(member.cpu_times()[:2]) for member in family(process.pid))


def post(client, path, body):
    """The milliseconds until the whole reply has come."""
    start = time.perf_counter()
    client.post(path, json=body).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def start_up(versions, picture, starts, note):
    for _ in range(starts):
        for name, env in versions.items():
            with httpx.Client(timeout=60) as client, server("--device", "cpu", env=env) as (url, process, ready):
                took = ready + post(client, f"{url}/replace_slot", swap(picture)) / 1000
                note("From `slotpaint serve` to the first edit, s", name, took)
                note("  its processor time, s", name, processor_seconds(process))


def requests(versions, pictures, note):
    """Each server sees each picture for the first time in its swap, which follows one request to warm up."""
    kinds = {
        "A hair swap in a new 512 px avatar": lambda n: ("/replace_slot", swap(pictures[n]) | {"seed": n}),
        "A second preview on that picture": lambda n: ("/replace_slot", swap(pictures[n]) | {"seed": 1000 + n}),
        "/compose": lambda n: ("/compose", {"slots": WHOLE, "seed": n}),
    }
    with ExitStack() as stack:
        client = stack.enter_context(httpx.Client(timeout=60))
        servers = {name: stack.enter_context(server("--device", "cpu", env=env)) for name, env in versions.items()}
        for number in range(len(pictures)):
            for kind, request in kinds.items():
                path, body = request(number)
                for name, (url, process, _) in servers.items():
                    before = processor_seconds(process)
                    took = post(client, url + path, body)
                    if number:
                        note(f"{kind}, ms", name, took)
                        note(f"{kind}\n  its processor time, ms", name, 1000 * (processor_seconds(process) - before))
                        note(f"{kind}\n  the slowest, ms", name, took)


def in_process(versions, rounds, note):
    """`one_process.py` measures a round whenever it is sent a line."""
    command = [sys.executable, str(Path(__file__).with_name("one_process.py"))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        processes = {
            name: stack.enter_context(subprocess.Popen(command, env=env | KEEP_FREED_MEMORY, **pipes))
            for name, env in versions.items()
        }
        for process in processes.values():
            process.stdout.readline()
        for _ in range(rounds):
            for name, process in processes.items():
                print(file=process.stdin, flush=True)
                for row, value in json.loads(process.stdout.readline()).items():
                    note(row, name, value)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--baseline", metavar="REVISION", required=True, help="a git revision, such as a release")
    parser.add_argument("--pictures", type=int, default=32)
    parser.add_argument("--starts", type=int, default=3, help="how many times each server is started")
    parser.add_argument("--rounds", type=int, default=5, help="how many times 32 prompts are decoded")
    args = parser.parse_args()
    rng = random.Random("waiting")
    pictures = [encoded(rendered(whole_avatar(rng), 512)) for _ in range(args.pictures + 1)]
    rows = defaultdict(lambda: defaultdict(list))

    def note(row, version, value):
        rows[row][version].append(value)

    with tempfile.TemporaryDirectory() as scratch:
        sources = {"now": ROOT, args.baseline: checked_out(args.baseline, Path(scratch, "source"))}
        versions = {name: installed(sources[name], Path(scratch, str(number))) for number, name in enumerate(sources)}
        if args.pictures:
            requests(versions, pictures, note)
        start_up(versions, pictures[0], args.starts, note)
        if args.rounds:
            in_process(versions, args.rounds, note)
    print(f"{'Medians':60}", *(f"{name:>10}" for name in versions))
    for row, values in rows.items():
        summary = max if "slowest" in row else statistics.median
        print(f"{row.splitlines()[-1]:60}", *(f"{summary(values[name]):10.2f}" for name in versions))


if __name__ == "__main__":
    main()
