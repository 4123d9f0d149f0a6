import importlib
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from slotpaint.model import families


@pytest.fixture(scope="module", autouse=True)
def stripes():
    """Importing the file registers its family, which other tests must not see."""
    families.families()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(families, "_registered", dict(families._registered))
        patch.syspath_prepend(Path(__file__).parent)
        yield importlib.import_module("stripes")
        del sys.modules["stripes"]


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    """A folder of pictures with three stripes of random colours."""
    folder = tmp_path_factory.mktemp("flags")
    for number, colours in enumerate(np.random.default_rng(0).integers(256, size=(80, 3, 1, 3), dtype=np.uint8)):
        Image.fromarray(colours).resize((24, 24), Image.Resampling.NEAREST).save(folder / f"{number}.png")
    return folder
