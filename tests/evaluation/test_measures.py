import random
from itertools import islice

import numpy as np
import pytest
import torch
from PIL import Image

from slotpaint import Slot
from slotpaint.editing.catalogue import Catalogue
from slotpaint.evaluation.discriminator import training_curves
from slotpaint.evaluation.features import frechet_distance
from slotpaint.evaluation.models import EvaluatedModel
from slotpaint.evaluation.pictures import Cache, Pictures
from slotpaint.evaluation.segmentation import ari as whole_ari
from slotpaint.evaluation.segmentation import foreground_ari, mean_iou
from slotpaint.evaluation.synthetic import fresh_avatars
from slotpaint.evaluation.synthetic.fresh import Fresh
from slotpaint.training.synthetic import avatars

# A background, and two parts of four pixels each.
LABELS = torch.tensor([[0, 0, 0, 0], [0, 0, 0, 0], [1, 1, 2, 2], [1, 1, 2, 2]], dtype=torch.uint8)


def test_the_distance_has_its_closed_form():
    features = torch.randn(200, 8, generator=torch.Generator().manual_seed(0))
    features -= features.mean(0)
    assert frechet_distance(features, features) == pytest.approx(0, abs=1e-3)
    assert frechet_distance(features, features + 3) == pytest.approx(8 * 3**2, abs=1e-3)
    assert frechet_distance(features, 2 * features) == pytest.approx(float(features.var(0).sum()), abs=1e-3)


@pytest.mark.parametrize(
    ("slots", "ari", "iou"),
    [([2, 0, 1], 1, 1), ([0, 1, 1], 0, (1 / 2 + 0) / 2), ([0, 0, 1], 1, (1 / 3 + 1) / 2)],
    ids=["renumbered", "parts merged", "a part merged with the background"],
)
def test_masks_are_scored_on_the_foreground(slots, ari, iou):
    owners = torch.tensor(slots)[LABELS.long()]
    assert (foreground_ari(owners, LABELS), mean_iou(owners, LABELS)) == pytest.approx((ari, iou))
    assert (whole_ari(owners, LABELS) == 1) == (len(set(slots)) == 3)


def test_a_score_that_means_nothing_is_left_out():
    assert foreground_ari(LABELS.long(), LABELS.clamp_max(1)) is None
    assert mean_iou(LABELS.long(), 0 * LABELS) is None


def test_the_discriminator_tells_apart_only_what_differs():
    real, alike = torch.randint(256, (2, 150, 16, 16, 3), generator=torch.Generator().manual_seed(0)).byte()
    easy, impossible = (training_curves(real, other, 20, 0, torch.device("cpu"), "") for other in (alike // 2, alike))
    assert easy["steps"][-1] == 20 and easy["loss"][-1] < impossible["loss"][-1] / 2
    assert easy["accuracy"][-1] > 0.95 and impossible["accuracy"][-1] < 0.7


def test_the_discriminator_soon_notices_faint_speckle_on_any_colour():
    generator = torch.Generator().manual_seed(0)
    real, other = torch.randint(10, 240, (2, 100, 1, 1, 3), generator=generator).expand(-1, -1, 16, 16, -1)
    speckled = other + torch.randint(4, other.shape, generator=generator)
    assert training_curves(real.byte(), speckled.byte(), 20, 0, torch.device("cpu"), "")["accuracy"][-1] > 0.95


def test_the_cache_outlives_damage_and_notices_a_new_renderer(tmp_path):
    rendered = []

    def greys(first):
        def picture(number):
            rendered.append(number)
            return Image.new("RGB", (8, 8), (first + number,) * 3), None

        rendered.clear()
        return Pictures(3, picture, Cache(tmp_path), "greys").block(range(3), 4).pictures[:, 0, 0, 0].tolist()

    assert greys(10) == [10, 11, 12] and 2 in rendered
    assert greys(10) == [10, 11, 12] and 2 not in rendered
    assert greys(20) == [20, 21, 22]
    for file in tmp_path.rglob("*.npz"):
        file.write_bytes(file.read_bytes()[:60])
    assert greys(10) == [10, 11, 12]


def test_a_model_is_measured_on_what_users_get(tmp_path, studio):
    evaluated = EvaluatedModel(Catalogue(tmp_path, "cpu"), "avatars")
    first, second = islice(evaluated.random_prompts(0), 2)
    composed = studio.compose([Slot(vector.tolist()) for vector in first])
    assert sorted(slot.concept for slot in composed.slots) == sorted(avatars.PARTS) and not first.equal(second)
    assert np.array_equal(evaluated.draw([first], 96)[0], composed.image.resize((96, 96), Image.Resampling.BOX))


def test_unusual_pictures_are_of_kinds_that_training_lacks(tmp_path, monkeypatch):
    counts = {}
    for world in ("scenes", "stacks"):
        monkeypatch.setattr("slotpaint.evaluation.synthetic.fresh._rendered", lambda _, scene: scene.objects)
        for kind in Fresh(world, 0, Cache(tmp_path)).unusual():
            scenes = [kind.render(random.Random(number), 0, number) for number in range(20)]
            counts[kind.name] = {sum(solid.centre[2] == solid.half_height for solid in objects) for objects in scenes}
    assert counts == {"fewer_objects": {1, 2}, "more_objects": {7, 8}, "two_towers": {2}}

    monkeypatch.setattr(avatars, "render", lambda options, _: options)
    for make, withheld in ((fresh_avatars.usual, False), (fresh_avatars.withheld, True)):
        assert {avatars.is_withheld(make(random.Random(number), 0, number)[0]) for number in range(200)} == {withheld}
