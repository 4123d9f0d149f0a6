import random

import pytest
import torch

import slotpaint
from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.recipes.paper.schedule import Stages, small_settings
from slotpaint.training.recipes.paper.staged import TOKENIZER_SHARE, StagedSlateTrainer
from slotpaint.training.synthetic.worlds import WORLDS

TINY = {"image_size": 16}


@pytest.fixture(scope="module", params=["slate", "slate-mixture"])
def trained(request, tmp_path_factory):
    """The data folder of a model that has taken a few steps."""
    home = tmp_path_factory.mktemp("data")
    stages = {"encoder_steps": 4321, "position_scale": 1} if request.param == "slate" else {}
    slotpaint.train("rooms", preset=request.param, pictures=40, minutes=0.01, settings=TINY | stages, data_dir=home)
    return home


def test_a_staged_run_gives_a_model_that_edits_and_a_card_that_lists_its_departures(trained):
    studio = slotpaint.load("my-rooms", data_dir=trained)
    assert studio.shuffle().image.size == (16, 16)
    card = (trained / "models" / "my-rooms" / "README.md").read_text()
    assert "no stand-ins for masks" in card and f"first {TOKENIZER_SHARE:.0%} of the time" in card
    assert ("after 4,321 steps" in card) == (studio.checkpoint.settings.family == "paper")


def test_each_stage_lowers_its_loss_and_the_tokens_then_keep_their_meaning(trained, kit):
    torch.manual_seed(0)
    trainer = kit.new_trainer(trained / "runs" / "my-rooms", "rooms")
    pixels = [trainer.advance(0.1, 0)["pixels"] for _ in range(8)]
    images = trainer.data.images(torch.arange(30))
    tokens = trainer.tokenizer.dvae.tokenize(images)
    assert pixels[-1] < pixels[0] and len(tokens.unique()) > 50

    # The second half is what a finished run does when it is given more minutes.
    losses = []
    for progress in (0.5, 0.1):
        for _ in range(10):
            trainer.advance(progress, 0)
        torch.manual_seed(0)
        losses += trainer.losses(torch.arange(30), tokens).values()
    assert losses[1] < losses[0] and trainer.learner.steps == 20
    assert torch.equal(trainer.tokenizer.dvae.tokenize(images), tokens)

    trainer.encoder_steps = 20
    before = {name: weight.clone() for name, weight in trainer.model.state_dict().items()}
    trainer.advance(0.5, 0)
    changed = [name for name, weight in trainer.model.state_dict().items() if not weight.equal(before[name])]
    assert changed and not any(name.startswith(("encoder", "transformer.embed", "dvae")) for name in changed)


@pytest.mark.parametrize("settled", [True, False])
def test_slots_keep_their_random_start_only_if_asked(trained, settled):
    model = PaperSlate(small_settings(TINY))
    drawn = model.noise.clone()
    StagedSlateTrainer(model, Dataset(trained / "runs" / "my-rooms" / "data"), Stages(settled_start=settled)).finish()
    assert model.noise.equal(drawn) != settled


@pytest.mark.parametrize("name", ["rooms", "scaled-rooms"])
def test_the_hues_of_a_scored_room_are_in_no_data_set(name):
    def hues(number):
        scene = WORLDS[name].scene(random.Random(number), number)
        return *scene.backgrounds, scene.objects[0].paint

    trained_on, scored = set(map(hues, range(8000))), set(map(hues, range(-1000, 0)))
    assert (len(trained_on), len(scored)) == (900, 100) and not trained_on & scored
