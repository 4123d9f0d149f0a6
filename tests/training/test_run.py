import json
import math
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import slotpaint
from slotpaint.cli import main
from slotpaint.library.file import LibraryFile
from slotpaint.model.families.compact.network import CompactSlate
from slotpaint.model.families.compact.settings import CompactSettings
from slotpaint.training.adding import add_pictures
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.recipes.compact.guide import load_guide
from slotpaint.training.recipes.compact.trainer import CompactTrainer
from slotpaint.training.record import read_record
from slotpaint.training.soap import Soap

SAVE_OFTEN = """
import sys
from slotpaint.cli import main
from slotpaint.training import trainer as loop
loop.SAVE_SECONDS, loop.ROUND_SECONDS = 0.1, 0.1
main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """The data folder of `slotpaint train avatars`, killed soon after its first save."""
    data_dir = tmp_path_factory.mktemp("data")
    words = ["train", "avatars", "--pictures", "64", "--data-dir", str(data_dir)]
    with subprocess.Popen([sys.executable, "-c", SAVE_OFTEN, *words]) as process:
        try:
            while not (data_dir / "runs" / "my-avatars" / "samples.png").exists():
                assert process.poll() is None
                time.sleep(0.1)
        finally:
            process.kill()
    return data_dir


def trainer_in(run, settings=None):
    data = Dataset(run / "data")
    trainer = CompactTrainer(CompactSlate(settings or CompactSettings()), data, load_guide(run, data, 4, 14), 2)
    if settings is None:
        trainer.resume(run / "state.pt")
    return trainer


@pytest.fixture
def stepped_clock(monkeypatch):
    """Training's clock stands still, except that each step of the trainer takes a quarter of a second."""
    clock, step = SimpleNamespace(now=0.0), CompactTrainer.step
    clock.monotonic = lambda: clock.now

    def timed_step(trainer, progress, until):
        step(trainer, progress, -math.inf)
        clock.now += 0.25

    monkeypatch.setattr(CompactTrainer, "step", timed_step)
    for module in ("trainer", "learner"):
        monkeypatch.setattr(f"slotpaint.training.{module}.time", clock)


def test_a_killed_run_resumes_and_gives_a_model(killed, kit, stepped_clock):
    run = killed / "runs" / "my-avatars"
    before = trainer_in(run)
    assert all(worker.steps and worker.optimiser.state for worker in before.workers)
    minutes = round((read_record(run)[1].seconds + before.seconds + 2) / 0.8 / 60, 3)
    folder = slotpaint.train("avatars", pictures=64, minutes=minutes, data_dir=killed)

    after = trainer_in(run)
    assert after.seconds >= before.seconds + 1.9
    for old, new in zip(before.workers, after.workers, strict=True):
        assert new.steps > old.steps
        assert max(state["count"] for state in new.optimiser.state.values()) == new.steps
    assert f"slotpaint train avatars --minutes {minutes:g} --pictures 64" in (folder / "README.md").read_text()
    assert len(json.loads((folder / "held_out.json").read_text())["pictures"]) == 4
    logs = EventAccumulator(str(run / "logs")).Reload()
    assert logs.Scalars("loss/pixels")[-1].value > 0 and logs.Images("samples")
    studio = slotpaint.load("my-avatars", data_dir=killed)
    assert studio.compose(studio.decompose(kit.avatar()).slots).image.size == (288, 288)


def test_every_worker_lowers_its_losses(killed):
    torch.manual_seed(0)
    trainer = trainer_in(killed / "runs" / "my-avatars", CompactSettings(painter_depth=1, depth=1))
    for worker in reversed(trainer.workers):
        worker.steps = 100
        with torch.no_grad():
            before = worker.losses(0.7)
        for progress in [0.1, 0.5, 0.7] * 4:
            worker.step(progress)
        with torch.no_grad():
            assert all(loss < before[name] for name, loss in worker.losses(0.7).items())


def test_a_diverged_loss_stops_the_run_and_keeps_the_last_save(killed):
    run = killed / "runs" / "my-avatars"
    saved, trainer = (run / "state.pt").read_bytes(), trainer_in(run)
    trainer.model.field.position.data.fill_(torch.nan)
    with pytest.raises(slotpaint.InputError, match="diverged"):
        trainer.run(trainer.seconds + 5, run / "state.pt", print, print)
    assert (run / "state.pt").read_bytes() == saved


def test_a_full_disk_is_reported_and_keeps_the_last_save(killed):
    resource = pytest.importorskip("resource")
    run, limits = killed / "runs" / "my-avatars", resource.getrlimit(resource.RLIMIT_FSIZE)
    saved, files, trainer = (run / "state.pt").read_bytes(), set(run.iterdir()), trainer_in(run)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(saved) // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            trainer.save(run / "state.pt")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (run / "state.pt").read_bytes() == saved and set(run.iterdir()) == files


def test_masks_name_the_concepts_and_a_resumed_run_spares_another_model(figures, figure, tmp_path):
    (tmp_path / "masks").mkdir()
    for number in range(60):
        figure(number)[1].save(tmp_path / "masks" / f"{number}.png")
    options = {"masks": tmp_path / "masks", "minutes": 0.08, "data_dir": tmp_path}
    folder = slotpaint.train(figures, **options)
    concepts = {concept.name for concept in slotpaint.load("figures", data_dir=tmp_path).library.concepts()}
    assert concepts and concepts <= {"label-0", "label-1", "label-2"}
    assert "**Masks guided this model.**" in (folder / "README.md").read_text()

    (folder / "held_out.json").write_text("another model's")
    with pytest.raises(slotpaint.InputError, match="already a model"):
        slotpaint.train(figures, **options)


def test_a_librarys_ids_outlive_further_training(figures, figure, tmp_path, monkeypatch):
    """The second library has time for fewer pictures, and the first has one that was added to it."""

    def train(minutes, pictures):
        monkeypatch.setattr("slotpaint.training.publish.LIBRARY_PICTURES", pictures)
        assert main(["train", str(figures), "--slots", "3", "--minutes", minutes, "--data-dir", str(tmp_path)]) == 0

    train("0.02", 8)
    figure(99)[0].save(tmp_path / "added.png")
    assert "gained 1 picture" in add_pictures("figures", [tmp_path / "added.png"], tmp_path, "cpu")
    earlier = LibraryFile.load(tmp_path / "models" / "figures")
    train("0.15", 3)
    studio = slotpaint.load("figures", data_dir=tmp_path)
    assert studio.checkpoint.fingerprint != earlier.fingerprint
    for id in {entry.picture: entry.id for entry in earlier.entries}.values():
        assert studio.compose([slotpaint.FromLibrary(id)]).image


def test_the_trainer_needs_neither_fastapi_nor_faiss():
    script = "import sys; sys.modules.update(fastapi=None, faiss=None); import slotpaint.training.job"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_an_untidy_folder_trains_without_masks(tmp_path, kit, capsys):
    folder = tmp_path / "Мои фото"
    (folder / "nested").mkdir(parents=True)
    for n in range(52):
        picture = Image.new("RGB", (40 + n, 60), (4 * n, 90, 200))
        picture.save(folder / ("nested" if n % 2 else "") / f"{n}.{['png', 'JPG', 'bmp'][n % 3]}")
    (folder / "broken.png").write_bytes(b"\x89PNG")
    slotpaint.train(folder, minutes=0.03, slots=3, data_dir=tmp_path)
    assert "broken.png: the file is truncated" in capsys.readouterr().err
    studio = slotpaint.load("Мои-фото", data_dir=tmp_path)
    assert studio.library.concepts() and studio.model.settings.slots == 3
    assert studio.model.blanks.any(1).all(), "every part should have a stand-in"
    assert "No masks guided" in (tmp_path / "models" / "Мои-фото" / "README.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("avatars", {"name": "Avatars"}, "name of a shipped model"),
        ("avatars", {"name": "../out"}, "letters and digits"),
        ("avatars", {"minutes": float("nan")}, "minutes: must be"),
        ("avatars", {"slots": 7, "name": "seven"}, "one slot for each"),
        ("avatars", {"pictures": 100}, "begun with different pictures"),
        ("avatars", {"name": "taken"}, "already a model"),
        ("avatars", {"preset": "big"}, "choose from compact, .* mixture, .* 3dshapes, .* photo-parts"),
        ("avatars", {"settings": {"rate": 1.0}}, "this preset has no 'rate'"),
        ("avatars", {"preset": "clevr", "settings": {"heads": 5}}, r"heads \(5\) must divide"),
        ("avatars", {"preset": "clevr", "settings": {"batch": 1.5}}, "batch: must be a valid integer"),
        ("no-such-folder", {}, "neither a folder nor"),
    ],
)
def test_bad_plans_are_refused(killed, source, options, message):
    (killed / "models" / "taken").mkdir(parents=True, exist_ok=True)
    with pytest.raises(slotpaint.InputError, match=message):
        slotpaint.train(source, data_dir=killed, **options)


def test_too_few_pictures_are_counted(tmp_path, kit):
    (tmp_path / "few").mkdir()
    for name in ("a.png", "copy.png"):
        kit.avatar(32).save(tmp_path / "few" / name)
    with pytest.raises(slotpaint.InputError, match="has 1 different readable pictures, and at least 30 are needed"):
        slotpaint.train(tmp_path / "few", data_dir=tmp_path)


def test_soap_beats_adam_on_an_ill_conditioned_problem():
    def final_loss(make):
        torch.manual_seed(0)
        inputs = torch.randn(200, 20) * torch.logspace(0, -2, 20) @ torch.linalg.qr(torch.randn(20, 20)).Q
        truth, weights = torch.randn(20, 10), torch.zeros(20, 10, requires_grad=True)
        optimiser = make([weights])
        for step in range(300):
            optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 300)
            loss = (inputs @ (weights - truth)).square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return loss.item()

    assert final_loss(lambda p: Soap(p, weight_decay=0)) < final_loss(torch.optim.Adam) / 2


@pytest.mark.parametrize("threads", [1, 2])
def test_the_workers_use_as_many_threads_as_were_asked_for(killed, monkeypatch, threads):
    run, used = killed / "runs" / "my-avatars", set()
    data = Dataset(run / "data")
    trainer = CompactTrainer(CompactSlate(CompactSettings()), data, load_guide(run, data, 4, 14), threads)
    together = threading.Barrier(threads, timeout=30)
    for worker in trainer.workers:
        monkeypatch.setattr(worker, "step", lambda _: (used.add(threading.get_ident()), together.wait()))
    trainer.step(0, 0)
    assert len(used) == threads


def test_preparing_counts_against_the_minutes_even_when_reading_does_not(killed):
    plan, prepared = read_record(killed / "runs" / "my-avatars")
    assert plan.pictures == 64 and prepared.seconds > 0
