"""The processes that `torchrun` started to train one model."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as dist

Value = TypeVar("Value")


@dataclass(frozen=True)
class ProcessGroup:
    rank: int
    size: int

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def broadcast(self, value: Value) -> Value:
        """Wait for every process, and return the main one's value."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return box[0]

    def total(self, tensor: torch.Tensor) -> torch.Tensor:
        """Sum a tensor over all processes, in place, and return it."""
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor


SINGLE_PROCESS = ProcessGroup(0, 1)


def is_main_process() -> bool:
    return not is_distributed() or os.environ.get("RANK") == "0"


def is_distributed() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


@contextmanager
def process_group(device: torch.device) -> Iterator[ProcessGroup]:
    """Join the processes of torchrun, if any. On CUDA this also makes the process's own GPU the current one."""
    if not is_distributed():
        yield SINGLE_PROCESS
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # The others wait while the main process reads the pictures.
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=12))
    try:
        yield ProcessGroup(dist.get_rank(), dist.get_world_size())
        # A DistributedDataParallel keeps the group's threads alive, and a thread that outlives Python aborts it.
        gc.collect()
        dist.barrier()
    finally:
        dist.destroy_process_group()
