"""The compact family's trainer. Its two workers share out the threads, or take turns on a single one."""

import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from slotpaint.model.devices import open_to_threads
from slotpaint.model.families.compact.network import CompactSlate
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.learner import SoapTrainer
from slotpaint.training.recipes.compact.guide import Guide
from slotpaint.training.recipes.compact.workers import PixelWorker, Predictions, SlotWorker, Worker

# Training sees too little of an absence that is rarer than this to draw it.
SELDOM = 0.01


def _prepare_thread(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)


def _work(worker: Worker, progress: float, until: float) -> None:
    worker.step(progress)
    while time.monotonic() < until:
        worker.step(progress)


class CompactTrainer(SoapTrainer):
    model: CompactSlate

    def __init__(self, model: CompactSlate, data: Dataset, guide: Guide, threads: int) -> None:
        predictions: Predictions = deque(maxlen=512)
        self.model = model
        self.data = data
        self.guide = guide
        self.workers = [PixelWorker(model, data, guide, predictions), SlotWorker(model, data, guide, predictions)]
        self.learners = self.workers
        self._at_once = min(threads, len(self.workers)) if open_to_threads(model.device) else 1
        self._pool = ThreadPoolExecutor(self._at_once, "", _prepare_thread, (threads // self._at_once,))

    def step(self, progress: float, until: float) -> None:
        first_until = until if self._at_once > 1 else (time.monotonic() + until) / 2
        turns = zip(self.workers, (first_until, until), strict=True)
        for job in [self._pool.submit(_work, worker, progress, end) for worker, end in turns]:
            job.result()

    @torch.no_grad()
    def finish(self) -> None:
        """Fit the model's classifier of parts, and choose each part's blank.

        That is its most ordinary slot among the pictures that lack the part, or among all if few do.
        """
        model = self.model
        rows = self.data.unrelated_rows(2048)
        if self.data.has_relatives:
            absent = self.data.absent[rows]
        else:
            labels = self.guide.small(rows, model.settings.image_size // 2)
            absent = torch.stack([(labels != part).flatten(1).all(1) for part in range(model.settings.slots)], 1)

        def slots_of(batch: Tensor) -> Tensor:
            return model.attend(self.data.images(batch).to(model.device))[0]

        slots = slots_of(rows[:512])
        all_slots = slots.flatten(0, 1)
        ridge = torch.eye(slots.shape[-1], device=model.device)
        model.part_weights[:] = torch.linalg.solve(all_slots.T @ all_slots + ridge, slots.sum(0).T).T
        for part, lacking in enumerate(absent.T):
            blanks = (slots_of(rows[lacking][:128]) if lacking.float().mean() > SELDOM else slots)[:, part]
            model.blanks[part] = blanks[torch.cdist(blanks, blanks).sum(1).argmin()]

    def work_done(self) -> str:
        pixels, slots = self.workers
        return (
            f"{pixels.steps:,} steps of the tokenizer and painter beside {slots.steps:,} of the slots and transformer"
        )
