"""Every family edits and trains on a GPU, which in CI is the pretend one of `conftest.py`."""

import copy
import shutil
from contextlib import closing

import numpy as np
import pytest
import torch
from PIL import Image

import slotpaint
from slotpaint import FromPicture, Selector
from slotpaint.cli import main
from slotpaint.editing.catalogue import Catalogue
from slotpaint.folders import SHIPPED
from slotpaint.model.checkpoint import load_parts_model, read_checkpoint
from slotpaint.model.families import families
from slotpaint.model.interface import Prompt
from slotpaint.server.scheduler import Scheduler
from slotpaint.training.adding import add_pictures
from slotpaint.training.kinds import suggest_preset
from slotpaint.training.recipes.portraits import fitting
from slotpaint.training.recipes.portraits import recipe as heads
from slotpaint.training.trainer import Trainer

FEW = 3
MIDDLE = Selector(at=(0.5, 0.4))


@pytest.mark.parametrize(
    "fault",
    [
        lambda here, there: here + there,
        lambda here, there: torch.nn.Linear(2, 2).to(there.device)(here),
        lambda here, there: torch.nn.Linear(2, 2)(there),
        lambda here, there: torch.stack([here[0], there[0]]),
        lambda here, there: here[there > 0],
        lambda here, there: there.__setitem__(here > 0, here),
        lambda here, there: there[:1].sin().numpy(),
        lambda here, there: np.asarray(there),
        lambda here, there: there.long() @ there.long(),
        lambda here, there: there.multinomial(1, generator=torch.Generator()),
    ],
)
def test_what_cuda_refuses_is_refused(gpu, fault):
    with pytest.raises((RuntimeError, TypeError), match=r"device|CUDA|Cuda"):
        fault(torch.ones(2), torch.ones(2, device=gpu))


def edit(studio, picture, donor, target):
    """Take each path by which a studio reaches its networks."""
    assert studio.model.device.type == "cuda"
    slots = studio.decompose(picture).slots
    assert studio.encode([picture]).vectors.shape[0] == 1
    swapped = studio.replace(picture, target, FromPicture(donor, target), temperature=1)
    assert swapped.image.size == picture.size
    assert studio.adjust(picture, target, shift=(0.05, 0), scale=1.1, colour="red").image
    assert studio.replace(picture, target, None).image and studio.cutout(picture, target).image
    kept = slotpaint.FromLibrary(studio.keep(picture, target).id)
    assert studio.replace(picture, target, kept).image and studio.library.thumbnail(kept.id)
    assert studio.similar(kept, 2) and studio.compose(slots, masks=True).image
    assert studio.shuffle(masks=True).image and studio.complete().image


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("avatars", "hair"),
        ("cartoons", "hair"),
        ("scenes", Selector(index=1)),
        ("slate", "object"),
        ("portraits", "hair"),
        ("photos", Selector(index=1)),
    ],
    ids=lambda value: value if isinstance(value, str) else "an object",
)
def test_a_shipped_model_edits(gpu, name, target, tmp_path, sources, kit, monkeypatch):
    folder = sources("people") if name == "portraits" else SHIPPED / name / "samples"
    monkeypatch.setenv("SLOTPAINT_PORTRAITS", str(folder))
    picture, donor = (Image.open(file).resize((192, 192)) for file in sorted(folder.iterdir())[:2])
    if name == "photos":
        picture = donor = kit.toys("ball", "block")[0]
    edit(slotpaint.load(name, data_dir=tmp_path, device=gpu), picture, donor, target)


LESS = {
    **{f"{module}.FEWEST_PICTURES": FEW for module in ("data.sources", "recipes.parts.recipe", "recipes.lines.guide")},
    **{f"recipes.{module}.BATCH": 2 for module in ("portraits.recipe", "portraits.composition", "cutouts.pasting")},
    "completer.FEWEST_STEPS": 1,
    "recipes.compact.trainer.BATCH": 4,
    "recipes.parts.learning.ASKED": 1,
    "recipes.portraits.composition.NEW_DRAFTS": 1,
    "recipes.portraits.fitting.PROJECTED_PICTURES": 1,
    "recipes.portraits.reader.FEWEST_VIEWS": FEW,
    "recipes.portraits.recipe.FEWEST_STEPS": 1,
    "recipes.portraits.recipe.PEAK_RATE": 0,
}


@pytest.fixture
def briefly(monkeypatch):
    """A run needs only a few pictures. It takes a step in each of its stages, and one more once it is resumed."""

    def run(trainer, total, file, *_, **__):
        for progress in (0, 0.5, 0.9):
            trainer.advance(progress, 0)
        trainer.save(file)
        trainer.resume(file)
        trainer.advance(0.9, 0)

    monkeypatch.setattr(Trainer, "run", run)
    # So short a run learns to find no face, so a model of heads starts as the shipped one and stays so.
    shipped = load_parts_model(SHIPPED / "portraits", read_checkpoint(SHIPPED / "portraits"), torch.device("cpu"))
    monkeypatch.setattr(heads, "PortraitModel", lambda _: shipped.requires_grad_())
    monkeypatch.setattr(heads, "_seed", lambda: 0)
    monkeypatch.setattr(heads, "fit_queries", lambda model, views: fitting.fit_queries(copy.deepcopy(model), views))
    for name, value in LESS.items():
        monkeypatch.setattr(f"slotpaint.training.{name}", value)


@pytest.fixture
def sources(tmp_path, kit, portrait_folder):
    def folder(name):
        (made := tmp_path / name).mkdir()
        if name == "people":
            for file in sorted(portrait_folder.iterdir())[:FEW]:
                shutil.copy(file, made)
        elif name == "toys":
            kit.toys("ball", "block")[0].save(made / "toys.png")
        else:
            for number in range(32):
                kit.snowman(number).save(made / f"{number}.png")
        return made

    return lambda name: folder(name) if name in ("people", "toys", "snowmen") else name


SMALL = {"image_size": 32, "output_size": 64}
OBJECTS = SMALL | {"span": 12, "sprite": 16}
PAPER = {"image_size": 16, "levels": 32, "width": 32, "slot_width": 32, "depth": 1, "heads": 2, "batch": 16}
RUNS = {
    "compact": ("avatars", {"settings": SMALL}),
    "compact, without masks": ("snowmen", {"settings": SMALL | {"colours": 14}}),
    "lines": ("snowmen", {"settings": SMALL | {"field_width": 16, "field_depth": 1}}),
    "objects": ("scenes", {"settings": OBJECTS}),
    "objects, without masks": ("scenes", {"settings": OBJECTS, "masks": False}),
    "mixture": ("avatars", {"preset": "mixture", "settings": SMALL}),
    "mixture, of objects": ("scenes", {"preset": "mixture", "settings": SMALL}),
    "mixture, with a dVAE": ("snowmen", {"preset": "slate-mixture", "settings": {"image_size": 16}}),
    "paper, in stages": ("snowmen", {"preset": "slate", "settings": {"image_size": 16}}),
    "paper": ("snowmen", {"preset": "celeba", "settings": PAPER}),
    "parts": ("people", {"preset": "photo-parts", "settings": {"image_size": 112}}),
    "portraits": ("people", {"preset": "photo-heads"}),
    "cutouts": ("toys", {"preset": "photo-shadows"}),
}


@pytest.mark.parametrize("run", RUNS)
def test_a_family_trains_into_a_model_that_edits(gpu, briefly, run, sources, tmp_path, monkeypatch):
    source, options = RUNS[run]
    for family in ("compact", "lines"):
        monkeypatch.setattr(f"slotpaint.training.recipes.{family}.recipe.wants_lines", lambda *_: run == "lines")
    where = {"data_dir": tmp_path, "device": gpu}
    folder = slotpaint.train(source := sources(source), name="mine", minutes=1e-3, pictures=32, **options, **where)
    studio = slotpaint.load("mine", **where)
    assert studio.checkpoint.settings.family == run.partition(",")[0]
    picture = Image.open(next((folder / "samples").glob("*"), None) or next(source.iterdir()))
    assert studio.replace(picture, MIDDLE, FromPicture(picture.rotate(3), MIDDLE)).image and studio.shuffle().image


def test_every_family_is_among_those_runs():
    assert {run.partition(",")[0] for run in RUNS} == set(families())


def test_a_servers_batch_decodes(gpu, tmp_path):
    studio = Catalogue(tmp_path, gpu).studio("avatars")
    vectors = torch.tensor([slot.vector for slot in studio.shuffle().slots])
    with closing(Scheduler()) as scheduler:
        assert len(scheduler.submit(studio.model, [Prompt(vectors), Prompt(vectors[:2], temperature=1)]).result()) == 2


def test_a_library_is_rebuilt_and_added_to_and_a_kind_is_suggested(gpu, tmp_path):
    samples = SHIPPED / "scenes" / "samples"
    assert slotpaint.rebuild_library("scenes", samples, pictures=2, data_dir=tmp_path, device=gpu)
    assert "gained" in add_pictures("scenes", sorted(samples.iterdir()), tmp_path, gpu)
    assert suggest_preset(sorted(samples.iterdir())[:2], gpu).preset


def test_a_model_is_evaluated(gpu, tmp_path):
    small = {"samples": 2, "feature_size": 28, "discriminator_steps": 1, "skip": ["edits"]}
    assert slotpaint.evaluate("avatars", out=tmp_path, data_dir=tmp_path, device=gpu, **small)["device"] == "cuda"


@pytest.mark.parametrize("flags", ["set-mnist --mnist digits.npz", "boxes --pictures 16"])
def test_an_experiment_runs(gpu, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("slotpaint.training.experiments.comparison.ROUNDS", 1)
    np.savez("digits.npz", images=255 * (np.random.default_rng(0).random((16, 28, 28)) > 0.99).astype(np.uint8))
    assert main(["experiment", *flags.split(), "--minutes", "1e-6", "--device", gpu]) == 0
