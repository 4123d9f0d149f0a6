"""Run the lanes against the clock, and save often enough that a kill loses little."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from slotpaint.model.compact import CompactSlate
from slotpaint.saving import whole_file
from slotpaint.training.datasets.store import Dataset
from slotpaint.training.lanes import Lane, PixelLane, Predictions, SlotLane

ROUND_SECONDS = 3.0
SAVE_SECONDS = 60.0


class Trainer:
    """A model, its optimisers and the time spent on them. All of it is read from `state_file` if that exists."""

    def __init__(self, model: CompactSlate, data: Dataset, palette: Tensor, state_file: Path) -> None:
        predictions: Predictions = deque(maxlen=512)
        self.model, self.state_file, self.seconds = model, state_file, 0.0
        self.lanes = [PixelLane(model, data, predictions, palette), SlotLane(model, data, predictions)]
        if state_file.exists():
            state = torch.load(state_file, model.device, weights_only=True)
            model.load_state_dict(state["model"])
            self.seconds = state["seconds"]
            for lane, (steps, optimiser) in zip(self.lanes, state["lanes"], strict=True):
                lane.steps = steps
                lane.optimiser.load_state_dict(optimiser)
        # A resumed run must not see the same batches again.
        torch.manual_seed(self.lanes[0].steps)

    def save(self) -> None:
        lanes = [(lane.steps, lane.optimiser.state_dict()) for lane in self.lanes]
        with whole_file(self.state_file) as file:
            torch.save({"model": self.model.state_dict(), "seconds": self.seconds, "lanes": lanes}, file)

    def run(self, total_seconds: float, threads: int, on_save: Callable[[], None]) -> None:
        """Train until `total_seconds` have been spent, counting earlier runs. Each lane gets half the threads."""

        def prepare_thread() -> None:
            torch.set_num_threads(max(1, threads // len(self.lanes)))
            torch.set_flush_denormal(True)

        def work(lane: Lane, progress: float, until: float) -> None:
            lane.step(progress)
            while time.monotonic() < until:
                lane.step(progress)

        layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"
        saved_at = self.seconds
        with (
            ThreadPoolExecutor(len(self.lanes), initializer=prepare_thread) as pool,
            tqdm(
                desc="Training",
                total=total_seconds,
                initial=min(self.seconds, total_seconds),
                bar_format=layout,
            ) as bar,
        ):
            while self.seconds < total_seconds:
                start = time.monotonic()
                until = start + min(ROUND_SECONDS, total_seconds / 50)
                for job in [pool.submit(work, lane, self.seconds / total_seconds, until) for lane in self.lanes]:
                    job.result()
                self.seconds += time.monotonic() - start
                bar.set_postfix(
                    {name: f"{loss:.3f}" for lane in self.lanes for name, loss in lane.recent.items()}, False
                )
                bar.update(min(self.seconds, total_seconds) - bar.n)
                if self.seconds >= min(saved_at + SAVE_SECONDS, total_seconds):
                    self.save()
                    saved_at = self.seconds
                    on_save()
