import random
from dataclasses import replace
from functools import cache, partial
from itertools import islice

import numpy as np
import pytest
from PIL import Image, ImageFilter

from slotpaint.evaluation.judging import SCORED_SIZE, Attempt, judge
from slotpaint.evaluation.synthetic import avatar_edits
from slotpaint.evaluation.synthetic.fresh_avatars import draw_options
from slotpaint.evaluation.synthetic.object_edits import EDITS, usable
from slotpaint.training.synthetic import avatars
from slotpaint.training.synthetic.worlds import WORLDS

KINDS = ["avatars", "scenes replace", "stacks replace", "rooms swap the object", "rooms swap the wall"]
CASES = 3


@cache
def perfect_attempts(kind):
    if kind == "avatars":
        rng, attempts = random.Random(0), []
        for _ in range(CASES):
            options = avatar_edits.outcomes("hair", draw_options(rng), draw_options(rng))
            truth, source, donor, *_ = (avatars.render(outcome, 192) for outcome in islice(options.values(), 3))
            attempts.append(Attempt([source, donor], truth, truth, {}))
        return attempts
    world, edit = kind.split(" ", 1)
    cases = islice(usable(partial(EDITS[world][edit], WORLDS[world]), "judging"), CASES)
    return [Attempt([case.source, case.donor[0]], case.truth, case.truth, case.misses) for case in cases]


def noisy(attempt, decibels, where=np.s_[:]):
    pixels = np.asarray(attempt.truth.resize((SCORED_SIZE,) * 2, Image.Resampling.BOX), float)
    pixels[where] += np.random.default_rng(0).normal(0, 255 * 10 ** (-decibels / 20), pixels[where].shape)
    return Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8))


SPOILED = {
    "noise": lambda attempt: noisy(attempt, 17),
    "weaker noise": lambda attempt: noisy(attempt, 22),
    "blur": lambda attempt: attempt.truth.filter(ImageFilter.GaussianBlur(attempt.truth.width / 60)),
    "the unedited picture": lambda attempt: attempt.given[0],
    "the donor": lambda attempt: attempt.given[1],
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_truth_is_right_even_with_faint_noise(kind):
    for attempt in perfect_attempts(kind):
        assert judge(attempt) == (None, 60)
        assert judge(replace(attempt, reply=noisy(attempt, 35)))[0] is None


@pytest.mark.parametrize("spoil", SPOILED)
@pytest.mark.parametrize("kind", KINDS)
def test_a_spoiled_reply_is_wrong(kind, spoil):
    for attempt in perfect_attempts(kind):
        assert judge(replace(attempt, reply=SPOILED[spoil](attempt)))[0] is not None


def test_a_small_edit_buried_in_noise_is_wrong_though_the_rest_is_perfect():
    source = Image.new("RGB", (SCORED_SIZE, SCORED_SIZE), "grey")
    truth = source.copy()
    truth.paste("red", (40, 40, 52, 52))
    attempt = Attempt([source], truth, truth, {})
    wrong, psnr = judge(replace(attempt, reply=noisy(attempt, 13, np.s_[40:52, 40:52])))
    assert wrong == "too far from the truth" and psnr > 30
