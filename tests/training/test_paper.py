import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from PIL import Image

import slotpaint
from slotpaint.cli import PAPER_PRESETS as LISTED
from slotpaint.model.decoding.batch import decode
from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.model.families.paper.settings import PRESETS
from slotpaint.model.interface import Prompt
from slotpaint.training.data.dataset import write_dataset
from slotpaint.training.data.sources import squared
from slotpaint.training.recipes.paper.schedule import Schedule, paper_plan
from slotpaint.training.recipes.paper.trainer import PaperTrainer

SMALL = {"image_size": 16, "levels": 32, "width": 32, "slot_width": 32, "depth": 1, "heads": 2, "dropout": 0}
SMALL |= {"batch": 5, "warm_up_steps": 1, "rate": 1e-3}
# Plain descent, in which a gradient of the wrong scale shows. Adam would hide it.
THREE_STEPS = """
import sys, torch
from pathlib import Path
from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.recipes.paper.trainer import PaperTrainer
from slotpaint.training.recipes.paper.schedule import paper_plan
from slotpaint.training.distributed import process_group
with process_group(torch.device("cpu")) as processes:
    settings, schedule = paper_plan("celeba", {changes})
    torch.manual_seed(0)
    model = PaperSlate(settings)
    start = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    trainer = PaperTrainer(model, Dataset(Path(sys.argv[1])), schedule, processes)
    trainer.optimiser = torch.optim.SGD([{{"params": group["params"]}} for group in trainer.optimiser.param_groups])
    losses = [trainer.step() for _ in range(3)]
    if processes.is_main:
        torch.save((torch.nn.utils.parameters_to_vector(model.parameters()) - start, losses, trainer.best), sys.argv[2])
"""
TORCHRUN = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
]
LOOPBACK = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}


def trainer_for(figure, folder, preset, changes, count=12, device="cpu"):
    settings, schedule = paper_plan(preset, changes)
    examples = (squared(str(n), figure(n)[0], settings.image_size) for n in range(count))
    torch.manual_seed(0)
    return PaperTrainer(
        PaperSlate(settings).to(device), write_dataset(folder / "data", examples, settings.sides), schedule
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_takes_a_step(figure, tmp_path, preset):
    trainer = trainer_for(figure, tmp_path, preset, {"batch": 1})
    assert all(0 < loss < 1e6 for loss in trainer.step().values())
    assert all(parameter.grad.any() for parameter in trainer.model.parameters())
    assert preset in LISTED


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA"))]
)
def test_a_small_model_overfits_a_few_pictures(tmp_path, device):
    def flag(number):
        colours = ["red", "blue", "yellow", "black", "white", "green"]
        picture = Image.new("RGB", (8, 8), colours[number])
        picture.paste(colours[number - 2], (0, 4, 8, 8))
        return [picture]

    changes = {"image_size": 8, "levels": 8, "batch": 8, "micro_batch": 8, "dvae_rate": 1e-3, "patience": 999}
    trainer = trainer_for(
        flag, tmp_path, "3dshapes", SMALL | changes | {"tau_steps": 150, "warm_up_steps": 30}, 6, device
    )
    for _ in range(400):
        trainer.step()
    model, images = trainer.model, trainer.data.images(torch.arange(4)).to(device)
    with torch.inference_mode():
        drawn = model.paint(decode(model, [*map(Prompt, model.encode(images).slots)]), 8)
    assert (drawn - images).square().mean() < (images.mean(0) - images).square().mean() / 20


def test_the_schedules(figure, tmp_path):
    assert [round(Schedule().tau(step), 3) for step in (0, 15_000, 30_000, 90_000)] == [1, 0.55, 0.1, 0.1]
    trainer = trainer_for(figure, tmp_path, "3dshapes", SMALL)
    trainer.schedule, trainer.steps = replace(Schedule(), patience=2), 2999
    assert trainer.rates() == pytest.approx((3e-4, 3e-5))
    trainer.steps, rates = 50_000, []
    for loss in (5, 6, 4, 6, 6, 6, 6):
        trainer.note_validation(loss)
        rates.append(trainer.rates()[1] / 3e-4)
    assert rates == [1, 1, 1, 1, 0.5, 0.5, 0.25]


def test_a_resumed_run_takes_the_steps_that_it_would_have(figure, tmp_path):
    whole, resumed = (trainer_for(figure, tmp_path, "3dshapes", SMALL) for _ in range(2))
    for _ in range(3):
        whole.step()
    whole.save(tmp_path / "state.pt")
    resumed.resume(tmp_path / "state.pt")
    assert [whole.step() for _ in range(3)] == [resumed.step() for _ in range(3)]


def test_two_processes_that_accumulate_make_the_update_of_one_whole_batch(figure, tmp_path):
    trainer_for(figure, tmp_path, "celeba", SMALL)
    results = []
    for launcher, micro_batch in (([sys.executable], 5), (TORCHRUN, 2)):
        changes = SMALL | {"micro_batch": micro_batch, "clip": 1e9, "rate": 1e-5, "dvae_rate": 1e-6}
        (tmp_path / "steps.py").write_text(THREE_STEPS.format(changes=changes))
        subprocess.run(
            [*launcher, tmp_path / "steps.py", tmp_path / "data", tmp_path / "out"], env=LOOPBACK, check=True
        )
        results.append(torch.load(tmp_path / "out"))
    (alone, losses, validation), (together, their_losses, their_validation) = results
    assert (alone - together).norm() < 0.01 * alone.norm()
    assert their_losses[-1] == pytest.approx(losses[-1], rel=1e-3)
    assert their_validation == pytest.approx(validation, rel=1e-3)


def test_torchrun_trains_a_model_that_edits(figures, tmp_path):
    flags = [f"--set={key}={value}" for key, value in SMALL.items()]
    words = ["train", figures, "--preset", "3dshapes", "--minutes", "0.05", "--threads", "1", "--data-dir", tmp_path]
    subprocess.run([*TORCHRUN, "-m", "--", "slotpaint", *words, *flags], env=LOOPBACK, check=True)
    studio, picture = slotpaint.load("figures", data_dir=tmp_path), Image.open(figures / "0.png")
    new = slotpaint.FromConcept(studio.library.concepts()[0].name)
    assert studio.replace(picture, slotpaint.Selector(index=0), new).image.size == picture.size
    assert studio.compose([new], temperature=1).image.size == (16, 16)
    assert "2 processes" in (tmp_path / "models" / "figures" / "README.md").read_text()
