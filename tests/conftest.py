import base64
import gc
import io
import os
import random
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
import torch
from filelock import FileLock
from hypothesis import settings
from PIL import Image, ImageDraw

import slotpaint
from slotpaint.folders import SHIPPED
from slotpaint.library.layers.downloads import downloaded, fetch_pictures
from slotpaint.library.layers.file import PARTS
from slotpaint.memory import keep_freed_memory
from slotpaint.model.checkpoint import load_parts_model, read_checkpoint
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import backbone_folder
from slotpaint.saving import whole_folder
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.job import recipe_for
from slotpaint.training.record import read_record
from slotpaint.training.synthetic import avatars

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
keep_freed_memory()

# Only the fixture `portraits` may reach the portraits' address. Tests get this port, which is never opened.
MIRROR = os.environ.setdefault("SLOTPAINT_TESTS_MIRROR", os.environ.get("SLOTPAINT_PORTRAITS_URL", ""))
CLOSED = socket.socket()
CLOSED.bind(("127.0.0.1", 0))
os.environ["SLOTPAINT_PORTRAITS_URL"] = f"http://127.0.0.1:{CLOSED.getsockname()[1]}"
os.environ.pop("SLOTPAINT_PORTRAITS", None)

SHARED = Path(__file__).parents[2] / "shared"
LIBRARY_PORTRAITS = [f"{kind}-{number:02}.jpg" for kind in ("female", "male") for number in (1, 2, 3)]
PLAIN = {
    "backgroundColor": "#b6e3f4",
    "topVariant": "shortFlat",
    "hairColor": "#2c1b18",
    "hatColor": "#ff5c5c",
    "clothesVariant": "shirtCrewNeck",
    "clothesColor": "#25557c",
    "eyesVariant": "default",
    "eyebrowsVariant": "default",
    "mouthVariant": "smile",
    "skinColor": "#edb98a",
    "accessoriesProbability": 0,
    "facialHairProbability": 0,
}


# Flat toys, each as its shape, its colour, and its box in fractions of the picture.
TOYS = {
    "ball": ("ellipse", (200, 35, 30), (0.1, 0.5, 0.28, 0.74)),
    "block": ("rectangle", (30, 70, 200), (0.42, 0.2, 0.58, 0.5)),
    "egg": ("ellipse", (40, 165, 50), (0.72, 0.5, 0.86, 0.78)),
}


def pytest_collection_finish():
    """Spare every later collection of garbage a walk through the imported libraries."""
    gc.freeze()


class Kit:
    """Pictures to test with, and ways to compare them."""

    @staticmethod
    def avatar(size=288, **options):
        return avatars.render(PLAIN | options, size)

    @staticmethod
    def transparent_avatar(size=288, **options):
        """Solved from the same avatar on black and on white."""
        black, white = (np.asarray(Kit.avatar(size, **options, backgroundColor=c), float) for c in ("#000", "#fff"))
        alpha = 255 - (white - black).mean(-1, keepdims=True)
        return Image.fromarray(np.dstack([(black * 255 / alpha.clip(1)).clip(0, 255), alpha]).round().astype(np.uint8))

    @staticmethod
    def toys(*names, floor=(165, 160, 150), size=(320, 240)):
        """A grainy floor with these of `TOYS` on it, and each one's mask. With no names, it is the floor alone."""
        grain = np.random.default_rng(0).normal(0, 2, (*size[::-1], 1))
        picture, masks = Image.fromarray((grain + floor).round().astype(np.uint8)), {}
        for name in names:
            shape, colour, box = TOYS[name]
            mask = Image.new("1", size)
            getattr(ImageDraw.Draw(mask), shape)((np.array(box) * (size * 2)).tolist(), 1)
            picture.paste(colour, mask=mask)
            masks[name] = np.asarray(mask)
        return picture, masks

    @staticmethod
    def snowman(seed):
        """Three parts in flat colours, at no fixed place or size."""
        rng = random.Random(seed)
        hat, head, body = (tuple(rng.randrange(200) for _ in range(3)) for _ in range(3))
        x, y, side = rng.randint(56, 72), rng.randint(46, 54), rng.randint(19, 23)
        draw = ImageDraw.Draw(picture := Image.new("RGB", (128, 128), "white"))
        draw.rectangle((x - 1.5 * side, y + side, x + 1.5 * side, y + 3 * side), body)
        draw.ellipse((x - side, y - side, x + side, y + side), head)
        draw.polygon([(x - side, y - side / 2), (x + side, y - side / 2), (x, y - 2 * side)], hat)
        return picture

    @staticmethod
    def showing(name, image):
        """Where a picture has about the colour of one of `TOYS`."""
        return np.abs(np.asarray(image.convert("RGB"), int) - TOYS[name][1]).max(-1) < 45

    @staticmethod
    def box_of(mask):
        rows, columns = (np.flatnonzero(mask.any(axis)) / mask.shape[1 - axis] for axis in (1, 0))
        return columns[0], rows[0], columns[-1], rows[-1]

    @staticmethod
    def random_options(seed):
        rng = random.Random(f"tests {seed}")
        return {key: value for part in avatars.PARTS for key, value in avatars.draw_part(part, rng).items()}

    @staticmethod
    def new_trainer(run, source):
        """The trainer that resuming a run would start from, before its state is loaded."""
        plan, prepared = read_record(run)
        recipe = recipe_for(
            slotpaint.TrainingSpec(source, preset=plan.preset, settings=plan.settings, threads=1, device="cpu")
        )
        recipe.run_folder = run
        return recipe.trainer(prepared.settings, Dataset(run / "data"))

    @staticmethod
    def psnr(a, b):
        a, b = (np.asarray(i.convert("RGB").resize((96, 96), Image.Resampling.BOX), float) / 255 for i in (a, b))
        return -10 * np.log10(max(((a - b) ** 2).mean(), 1e-10))

    @staticmethod
    def changed(a, b):
        return (np.asarray(a) != np.asarray(b)).any(-1)

    @staticmethod
    def saved(image, format="PNG", **options):
        buffer = io.BytesIO()
        image.save(buffer, format, **options)
        return buffer.getvalue()

    @staticmethod
    def base64(image, format="PNG", **options):
        return base64.b64encode(Kit.saved(image, format, **options)).decode()

    @staticmethod
    def decoded(text):
        return Image.open(io.BytesIO(base64.b64decode(text)))


@pytest.fixture(scope="session")
def kit():
    return Kit


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    """The shipped model. Tests that store anything load their own."""
    return slotpaint.load(data_dir=tmp_path_factory.mktemp("data"), device="cpu")


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """The shipped cut-out model. It remembers the pictures that it has read, so tests share theirs."""
    return slotpaint.load("photos", data_dir=tmp_path_factory.mktemp("data"), device="cpu")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def portraits(pytestconfig):
    """A folder of the 200 CC0 portraits at 448 px, with names such as `female-07.jpg`."""
    if (folder := SHARED / "data" / "portraits").is_dir():
        return folder
    cache = pytestconfig.cache.mkdir("portraits")
    with FileLock(cache / "lock"), pytest.MonkeyPatch.context() as patch:
        if not (cache / "reduced").is_dir():
            patch.setenv("SLOTPAINT_PORTRAITS_URL", MIRROR)
            library = PARTS.load(SHIPPED / "portraits")
            try:
                fetch_pictures(library.address, library.records, cache, lambda record: None)
            except slotpaint.Unavailable as error:
                pytest.skip(error.cause)
            with whole_folder(cache / "reduced") as folder:
                for record in library.records:
                    kind, _, number = record.name.removesuffix(".jpg").split("/")
                    small = Image.open(downloaded(cache, record)).resize((448, 448), Image.Resampling.LANCZOS)
                    small.save(folder / f"{kind}-{int(number):02}.jpg", quality=86)
    return cache / "reduced"


@pytest.fixture(scope="session")
def portrait_folder(portraits, tmp_path_factory):
    """Six portraits, for `SLOTPAINT_PORTRAITS` to name. Those numbered 10 and up are never among them."""
    folder = tmp_path_factory.mktemp("portraits")
    for name in LIBRARY_PORTRAITS:
        shutil.copy(portraits / name, folder)
    return folder


@pytest.fixture(scope="session")
def photo_model():
    """The shipped model for photographs, the real DINOv2, and the model's fingerprint."""
    folder, device = SHIPPED / "portraits", torch.device("cpu")
    model = load_parts_model(folder, checkpoint := read_checkpoint(folder), device)
    return model, Backbone(backbone_folder(model.pretrained), device), checkpoint.fingerprint
