"""The family of line drawings: the shipped `cartoons`, on heads that training never saw, and its recipe."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import slotpaint
from slotpaint import FromPicture, TrainingSpec
from slotpaint.folders import SHIPPED
from slotpaint.imaging.pictures import to_tensor
from slotpaint.model.portraits import FACE, HAIR
from slotpaint.training.job import recipe_for
from slotpaint.training.recipes.lines.exercises import Habits, Pictures
from slotpaint.training.recipes.lines.guide import with_beard, without_slivers

SAMPLES = sorted((SHIPPED / "cartoons" / "samples").glob("*.png"))
BEARDED, FAIR = SAMPLES[6], SAMPLES[0]


@pytest.fixture(scope="module")
def cartoons(tmp_path_factory):
    return slotpaint.load("cartoons", data_dir=tmp_path_factory.mktemp("data"), device="cpu")


def small(image):
    return to_tensor(image.convert("RGB").resize((128, 128), Image.Resampling.BOX))


def test_it_draws_unseen_heads_from_their_slots(cartoons):
    results = {file: cartoons.decompose(file) for file in SAMPLES[:4]}
    assert np.mean([(small(r.image) - small(Image.open(file))).square().sum() for file, r in results.items()]) < 25
    assert all([slot.concept for slot in r.slots] == ["background", "face", "hair"] for r in results.values())


def test_a_beard_stays_and_takes_the_colour_of_new_hair(cartoons):
    before, donor = (small(Image.open(file)) for file in (BEARDED, FAIR))
    old, new = (image[:, 37:40, 60:68].flatten(1).median(1).values[:, None, None] for image in (before, donor))
    beard = ((before - old).abs().amax(0) < 0.05) & (torch.arange(128) > 76)[:, None]
    after = small(cartoons.replace(BEARDED, "hair", FromPicture(FAIR, "hair")).image)
    assert beard.sum() > 60 and (old - new).abs().max() > 0.3
    assert (after - new).abs().amax(0)[beard].median() < 0.1


def test_a_picture_of_another_kind_is_unfamiliar(cartoons, kit):
    assert cartoons.open(kit.avatar()).unfamiliar and not cartoons.open(SAMPLES[-1]).unfamiliar


def heads(*fringes):
    """Labels of square heads, whose hair comes down to these rows."""
    labels = torch.zeros(len(fringes), 64, 64, dtype=torch.long)
    labels[:, 16:48, 16:48] = FACE
    for own, row in zip(labels, fringes, strict=True):
        own[row // 3 : row, 16:48] = HAIR
    return labels


def test_a_collage_has_the_donors_hair_and_its_own_skin_under_the_old():
    labels = heads(30, 16, 24, 18)
    colours = torch.rand(4, 3, 3, generator=torch.Generator().manual_seed(0))
    images = torch.stack([own[each].permute(2, 0, 1) for own, each in zip(colours, labels, strict=True)])
    habits = Habits.of(labels, 3)
    donors, collages = next(
        made for _ in range(50) if (made := Pictures(images, labels, habits).collages(1))[0][0, HAIR]
    )
    assert habits.leader == HAIR and donors.tolist() == [[0, 0, 3]]
    for row, colour in ((12, colours[3, HAIR]), (25, colours[0, FACE])):
        assert collages.known[0, row, 32] and torch.allclose(collages.images[0, :, row, 32], colour)


def test_a_rim_of_hair_around_the_jaw_is_a_beard_but_long_hair_is_not():
    [labels] = heads(20)
    labels[48:51, 28:48] = labels[20:48, 4:16] = HAIR
    changed = with_beard(labels.byte())
    assert (changed[48:51, 28:48] == FACE).all() and (changed[20:48, 4:16] == HAIR).all()


def test_a_sliver_joins_the_part_that_it_borders():
    labels = heads(20).byte()
    labels[:, 47, 20:30] = 3
    names, merged = without_slivers(["background", "face", "hair", "chin"], labels)
    assert names == ["background", "face", "hair"] and merged.equal(heads(20).byte())


def test_outlined_drawings_get_this_family_and_a_run_gives_a_model_that_edits(tmp_path):
    (folder := tmp_path / "heads").mkdir()
    for number in range(32):
        picture = Image.open(SAMPLES[number % 8]).resize((256, 256), Image.Resampling.BOX)
        picture = Image.merge("RGB", picture.split()[:: 1 if number < 16 else -1])
        (ImageOps.mirror(picture) if number // 8 % 2 else picture).save(folder / f"{number}.png")

    def recipe(source, **settings):
        return type(recipe_for(TrainingSpec(source, data_dir=tmp_path, settings=settings))).__name__

    assert recipe(folder) == "LineRecipe"
    assert recipe(folder, colours=10) == recipe(SHIPPED / "avatars" / "samples") == "CompactRecipe"
    tiny = {"image_size": 32, "field_width": 16, "field_depth": 1}
    slotpaint.train(folder, minutes=0.02, pictures=32, settings=tiny, data_dir=tmp_path, threads=1)
    studio = slotpaint.load("heads", data_dir=tmp_path)
    assert studio.checkpoint.settings.family == "lines" and studio.shuffle().image.size == (96, 96)
