"""Show how a run is going: `samples.png`, and TensorBoard logs."""

import sys
from pathlib import Path
from typing import Self

from torch.utils.tensorboard import SummaryWriter

from slotpaint.editing.pictures import png_bytes, to_tensor
from slotpaint.saving import whole_file
from slotpaint.training.datasets.store import Dataset
from slotpaint.training.loop import Trainer
from slotpaint.training.report import sample_sheet


class Monitor:
    """The logs' steps are seconds of training. Only a team's leader writes."""

    def __init__(self, run: Path, trainer: Trainer, data: Dataset) -> None:
        self._run, self._trainer, self._data = run, trainer, data

    def __enter__(self) -> Self:
        if self._trainer.team.leads:
            self._logs = SummaryWriter(self._run / "logs", purge_step=int(self._trainer.seconds) + 1, flush_secs=20)
            print(f"Watch {self._run / 'samples.png'}, or: tensorboard --logdir {self._run / 'logs'}", file=sys.stderr)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._trainer.team.leads:
            if failure is None:
                self.draw_samples()
            self._logs.close()

    def log_losses(self, losses: dict[str, float]) -> None:
        for name, loss in losses.items():
            self._logs.add_scalar(f"loss/{name}", loss, int(self._trainer.seconds))

    def draw_samples(self) -> None:
        sheet = sample_sheet(self._trainer.model, self._data)
        with whole_file(self._run / "samples.png") as file:
            file.write(png_bytes(sheet))
        self._logs.add_image("samples", to_tensor(sheet), int(self._trainer.seconds))
