"""The frozen networks that a model downloads on first use, and what its studio reports of them."""

import math
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

import torch

from slotpaint.errors import Unavailable
from slotpaint.model.pretrained.downloads import Pretrained, fetch_backbone, local_backbone
from slotpaint.tasks import Setup, Task

Network = TypeVar("Network")
_loading = threading.Lock()
_networks = WeakValueDictionary[tuple[object, Path, torch.device], Any]()


def _shared(kind: Callable[[Path, torch.device], Any], folder: Path, device: torch.device) -> Any:
    """Load a network once, for all the models that use the same weights. It leaves memory with the last of them."""
    if (network := _networks.get((kind, folder, device))) is None:
        network = _networks[kind, folder, device] = kind(folder, device)
    return network


class Frozen(Generic[Network]):
    """A network that is downloaded and loaded when it is first needed."""

    def __init__(
        self,
        source: Pretrained,
        kind: Callable[[Path, torch.device], Network],
        device: torch.device,
        timeout: float | None,
    ) -> None:
        self._source = source
        self._kind = kind
        self._device = device
        self._loaded: Network | None = None
        self.task = Task(source.name, "bytes", lambda report: self._load(fetch_backbone(source, report)), timeout)

    def _load(self, folder: Path) -> None:
        try:
            with _loading:
                self._loaded = _shared(self._kind, folder, self._device)
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            remedy = f"Delete that folder to download it again, or set {self._source.variable} to another"
            raise Unavailable(
                "model", f"{self._source.name} cannot be loaded from {folder} ({error}). {remedy}"
            ) from error

    @property
    def ready(self) -> bool:
        return self._loaded is not None

    def load_if_local(self) -> None:
        if self._loaded is None and (folder := local_backbone(self._source)):
            self._load(folder)

    def get(self, wait_for_download: bool = False) -> Network:
        """Return the network. A slow download raises `NotReady` once the timeout runs out, unless told to wait."""
        self.load_if_local()
        if self._loaded is None:
            if wait_for_download:
                self.task.start()
                self.task.wait(None)
            self.task.finish()
        assert self._loaded is not None
        return self._loaded


class Downloads:
    """Starts the networks that a model needs and its other tasks, and reports on them."""

    def __init__(self, networks: Sequence[Frozen[Any]], *others: Task) -> None:
        self._networks = networks
        self._tasks = [*(network.task for network in networks), *others]
        self._reported_end = False

    def setup(self) -> Setup:
        # A call that comes after the end was reported retries failed tasks. One that is still polling does not.
        for task in self._tasks:
            task.start(pause=0 if self._reported_end else math.inf)
        steps = [task.step for task in self._tasks]
        self._reported_end = all(step.state in ("done", "failed") for step in steps)
        return Setup(all(network.ready for network in self._networks), steps)
