"""Turn the SOURCE of `slotpaint train` into a data set on disk."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from tqdm import tqdm

from slotpaint.training.datasets.store import write_dataset


def write_avatars(folder: Path, count: int, image_size: int, output_size: int, workers: int) -> None:
    from slotpaint.training.datasets import avatars

    numbers = range(count // avatars.FAMILY)
    render = partial(avatars.family, size=output_size)
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        examples = (example for family in pool.map(render, numbers, chunksize=8) for example in family)
        shown = tqdm(examples, "Rendering", total=len(numbers) * avatars.FAMILY, unit=" pictures")
        write_dataset(folder, shown, image_size, output_size, avatars.PARTS, avatars.FAMILY)
