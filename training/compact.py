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
        self.model, self.data = model, data
        self.lanes = [PixelLane(model, data, guide, predictions), SlotLane(model, data, guide, predictions)]
        self._pool = ThreadPoolExecutor(2, initializer=_prepare_thread, initargs=(max(1, threads // 2),))

    def advance(self, progress: float, until: float) -> dict[str, float]:
        for job in [self._pool.submit(_work, lane, progress, until) for lane in self.lanes]:
            job.result()
        return {name: loss for lane in self.lanes for name, loss in lane.recent.items()}

    def state(self) -> dict[str, Any]:
        return {"lanes": [(lane.steps, lane.optimiser.state_dict()) for lane in self.lanes]}

    def restore(self, state: dict[str, Any]) -> None:
        for lane, (steps, optimiser) in zip(self.lanes, state["lanes"], strict=True):
            lane.steps = steps
            lane.optimiser.load_state_dict(optimiser)
        # A resumed run must not see the same batches again.
        torch.manual_seed(self.lanes[0].steps)

    @torch.no_grad()
    def finish(self) -> None:
        """A part's blank is its most ordinary slot among the pictures that show what its absence looks like."""
        if not self.data.has_kin:
            return
        model, absent = self.model, self.data.absent[: self.data.trained_on]

        def slots_of(rows: Tensor) -> Tensor:
            slots: Tensor = model.encoder(self.data.images(rows[:512]).to(model.device))[0]
            return slots

        slots = slots_of(torch.arange(0, len(absent), self.data.family))
        every, ridge = slots.flatten(0, 1), torch.eye(slots.shape[-1], device=model.device)
        model.part_weights[:] = torch.linalg.solve(every.T @ every + ridge, slots.sum(0).T).T
        for part in absent.any(0).nonzero()[:, 0]:
            blanks = slots_of(absent[:, part].nonzero()[:128, 0])[:, part]
            model.blanks[part] = blanks[torch.cdist(blanks, blanks).sum(1).argmin()]

    def work_done(self) -> str:
        pixels, slots = (lane.steps for lane in self.lanes)
        return f"{pixels:,} steps of the tokenizer and painter beside {slots:,} of the slots and transformer"
