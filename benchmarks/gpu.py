"""Check a GPU, run its tests and benchmarks, train SLATE at the paper's size, and write a report: make gpu

Every finished step is recorded, so the same command goes on where the last one stopped. On a CPU the steps run in
miniature.
"""

import argparse
import json
import math
import subprocess
import sys
import time
from pathlib import Path

import torch

from slotpaint.errors import Cancelled
from slotpaint.events import Progress, terminal
from slotpaint.model.devices import has_bfloat16, pick_device
from slotpaint.saving import whole_file
from slotpaint.training.job import TrainingJob
from slotpaint.training.spec import TrainingSpec
from slotpaint.training.trainer import TRAINING

ROOT = Path(__file__).parents[1]
MODEL = "full-slate"
# The paper trains this preset for 11 hours. The last piece also builds the library, so pieces train for far under ten
# minutes.
FULL = {"minutes": 660, "pictures": 50_000}
FULL_PIECE_SECONDS = 300
TINY = {"image_size": 16, "levels": 32, "width": 32, "slot_width": 32, "depth": 1, "heads": 2, "batch": 4}
MINIATURE = {"minutes": 0.04, "pictures": 40, "settings": TINY}
MINIATURE_PIECE_SECONDS = 1.2


def check_device(device):
    """Multiply two matrices there, which fails at once if this build of torch has no kernels for the card."""
    matrix = torch.randn(256, 256)
    torch.testing.assert_close((matrix.to(device) @ matrix.to(device)).cpu(), matrix @ matrix, atol=0.1, rtol=0.01)
    name = torch.cuda.get_device_name() if device.type == "cuda" else "A CPU, so every step ran in miniature"
    return True, f"{name}\ntorch {torch.__version__}, bfloat16: {has_bfloat16(device)}"


def run(*words):
    """Run Python, and return whether it succeeded and what it printed."""
    done = subprocess.run([sys.executable, *map(str, words)], cwd=ROOT, stdout=subprocess.PIPE, text=True)
    return done.returncode == 0, f"$ python {' '.join(map(str, words))}\n{done.stdout.strip()}"


def train_piece(spec, seconds):
    """Train until `seconds` have passed, and save. Return whether the model is finished, and a line for the report."""
    start = time.monotonic()
    seen = []

    def stop_in_time(event):
        if isinstance(event, Progress) and event.stage == TRAINING and not event.final:
            seen.append(event)
            if seconds <= event.done - seen[0].done and event.done < event.total:
                job.cancel()

    job = TrainingJob(spec, [terminal, stop_in_time])
    try:
        finished = bool(job.run())
    except Cancelled:
        finished = False
    losses = ", ".join(f"{name} {loss:.1f}" for name, loss in seen[-1].losses.items())
    return finished, f"{time.monotonic() - start:.0f} s, to {seen[-1].done / seen[-1].total:.0%} of training: {losses}"


class Report:
    """Each step's outcome and output, kept in `report.json` and shown in `report.md`."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.file = folder / "report.json"
        self.steps = json.loads(self.file.read_text("utf-8"))["steps"] if self.file.exists() else {}

    def is_done(self, title):
        return self.steps.get(title, {}).get("done", False)

    def note(self, title, done, output):
        self.steps[title] = {"done": done, "output": output}
        sections = (
            f"## {name}: {'done' if step['done'] else 'not done'}\n\n```\n{step['output']}\n```\n"
            for name, step in self.steps.items()
        )
        texts = {".json": json.dumps({"version": 1, "steps": self.steps}), ".md": "\n".join(["# Report\n", *sections])}
        for suffix, text in texts.items():
            with whole_file(self.file.with_suffix(suffix)) as file:
                file.write(text.encode())

    def step(self, title, work, *arguments):
        if not self.is_done(title):
            print(f"{title}...", flush=True)
            self.note(title, *work(*arguments))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="auto", choices=["auto", "cuda", "cpu"])
    parser.add_argument("--out", type=Path, default=Path("slotpaint-out"), help="default: %(default)s")
    parser.add_argument("--minutes", type=float, help="of training in all (default: 660 on a GPU)")
    parser.add_argument("--pieces", type=int, default=math.inf, help="stop after this many pieces of training")
    args = parser.parse_args()
    device = pick_device(args.device)
    full = device.type == "cuda"
    home = args.out.resolve() / ("gpu" if full else "gpu-miniature")
    report = Report(home)

    report.step("Device", check_device, device)
    tests = ["tests/model/test_decoding.py", "tests/training/test_paper.py"]
    report.step("Tests", run, "-m", "pytest", "-q", "-k", "cuda" if full else "graphs_and_bfloat16 and cpu", *tests)
    if full:
        report.step("Families", run, "-m", "pytest", "-q", "tests/gpu")
    report.step("Decoding", run, "benchmarks/decoding.py", "--device", device.type, *(() if full else ["--quick"]))

    plan = (FULL if full else MINIATURE) | ({"minutes": args.minutes} if args.minutes else {})
    spec = TrainingSpec("rooms", name=MODEL, preset="3dshapes", data_dir=home, device=device.type, **plan)
    pieces = 0
    while not report.is_done("Training") and pieces < args.pieces:
        finished, line = train_piece(spec, FULL_PIECE_SECONDS if full else MINIATURE_PIECE_SECONDS)
        report.note(
            "Training", finished, f"{report.steps.get('Training', {'output': spec.command()})['output']}\n{line}"
        )
        pieces += 1
    if report.is_done("Training"):
        options = ["--model", MODEL, "--data-dir", home, "--device", device.type, "--sheets", home / "sheets"]
        report.step("Swaps", run, "benchmarks/drawn.py", "worlds", "rooms", "--cases", 200 if full else 1, *options)

    print(f"The report is {report.file.with_suffix('.md')}.")
    if failed := [title for title in report.steps if title != "Training" and not report.is_done(title)]:
        sys.exit(f"These steps failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
