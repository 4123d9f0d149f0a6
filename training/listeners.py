"""The listener that keeps a run's record in its folder."""

from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from slotpaint.events import Event, Finished, Progress, Samples, Started, Stopped
from slotpaint.imaging.pictures import png_bytes, to_tensor
from slotpaint.saving import whole_file
from slotpaint.training.trainer import TRAINING


class RunLog:
    """Writes `samples.png`, and TensorBoard logs whose steps are seconds of training."""

    def __init__(self) -> None:
        self._folder = Path()
        self._writers: dict[str, SummaryWriter] = {}
        self._resumed_at: dict[str, float] = {}

    def _writer(self, stage: str) -> SummaryWriter:
        if stage not in self._writers:
            folder = self._folder / "logs" / ("" if stage == TRAINING else stage)
            # A run that was killed may have logged past its last save.
            self._writers[stage] = SummaryWriter(
                folder, purge_step=int(self._resumed_at.get(stage, 0)) + 1, flush_secs=20
            )
        return self._writers[stage]

    def __call__(self, event: Event) -> None:
        match event:
            case Started():
                self._folder = event.run_folder
            case Progress(final=False):
                self._resumed_at.setdefault(event.stage, event.done)
                for name, loss in event.losses.items():
                    self._writer(event.stage).add_scalar(f"loss/{name}", loss, int(event.done))
            case Samples():
                with whole_file(self._folder / "samples.png") as file:
                    file.write(png_bytes(event.sheet))
                self._writer(TRAINING).add_image("samples", to_tensor(event.sheet), int(event.seconds))
            case Finished() | Stopped():
                while self._writers:
                    self._writers.popitem()[1].close()
