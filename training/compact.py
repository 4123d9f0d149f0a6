"""The compact family's trainer: two lanes, each on its own threads."""

import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from slotpaint.model.compact import CompactSlate
from slotpaint.training.datasets.store import Dataset
from slotpaint.training.guide import Guide
from slotpaint.training.lanes import Lane, PixelLane, Predictions, SlotLane
from slotpaint.training.loop import Trainer

# Training sees too little of an absence that is rarer than this to draw it.
SELDOM = 0.01


def _prepare_thread(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)


def _work(lane: Lane, progress: float, until: float) -> None:
    lane.step(progress)
    while time.monotonic() < until:
        lane.step(progress)


class CompactTrainer(Trainer):
    model: CompactSlate

    def __init__(self, model: CompactSlate, data: Dataset, guide: Guide, threads: int) -> None:
        predictions: Predictions = deque(maxlen=512)
        self.model, self.data, self.guide = model, data, guide
        self.lanes = [PixelLane(model, data, guide, predictions), SlotLane(model, data, guide, predictions)]
        self._pool = ThreadPoolExecutor(2, initializer=_prepare_thread, initargs=(max(1, threads // 2),))

    def advance(self, progress: float, until: float) -> dict[str, float]:
        for job in [self._pool.submit(_work, lane, progress, until) for lane in self.lanes]:
            job.result()
        return {name: loss for lane in self.lanes for name, loss in lane.recent.items()}

    def state(self) -> dict[str, Any]:
        return {"lanes": [lane.state() for lane in self.lanes]}

    def restore(self, state: dict[str, Any]) -> None:
        for lane, stored in zip(self.lanes, state["lanes"], strict=True):
            lane.restore(stored)
        # A resumed run must not see the same batches again.
        torch.manual_seed(self.lanes[0].steps)

    @torch.no_grad()
    def finish(self) -> None:
        """A part's blank is its most ordinary slot among the pictures that lack it, or among all if few do."""
        model, rows = self.model, torch.arange(0, self.data.trained_on, self.data.family)[:2048]
        if self.data.has_kin:
            absent = self.data.absent[rows]
        else:
            labels = self.guide.small(rows, model.settings.image_size // 2)
            absent = torch.stack([(labels != part).flatten(1).all(1) for part in range(model.settings.slots)], 1)

        def slots_of(some: Tensor) -> Tensor:
            return model.encode(self.data.images(some).to(model.device))[0]

        slots = slots_of(rows[:512])
        every, ridge = slots.flatten(0, 1), torch.eye(slots.shape[-1], device=model.device)
        model.part_weights[:] = torch.linalg.solve(every.T @ every + ridge, slots.sum(0).T).T
        for part, lacking in enumerate(absent.T):
            blanks = (slots_of(rows[lacking][:128]) if lacking.float().mean() > SELDOM else slots)[:, part]
            model.blanks[part] = blanks[torch.cdist(blanks, blanks).sum(1).argmin()]

    def work_done(self) -> str:
        pixels, slots = (lane.steps for lane in self.lanes)
        return f"{pixels:,} steps of the tokenizer and painter beside {slots:,} of the slots and transformer"
