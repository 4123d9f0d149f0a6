"""Score swaps of an avatar's parts against what the renderer draws for the very same swap."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from PIL import Image

from slotpaint.evaluation.judging import SCORED_SIZE, Attempt, EditScore, score
from slotpaint.evaluation.models import EvaluatedModel
from slotpaint.evaluation.synthetic.fresh_avatars import SIDE, draw_options, labelled
from slotpaint.training.synthetic import avatars
from slotpaint.training.synthetic.avatars import EXTRAS, FEATURES, PARTS, Options

WORN = [extra + key for extra in EXTRAS for key in ("Variant", "Color", "Probability")]
# The options that set each part's shape, and those that set its colour.
OPTIONS: dict[str, tuple[list[str], list[str]]] = {
    "hair": (["topVariant"], ["hairColor", "hatColor"]),
    "face": ([f"{feature}Variant" for feature in FEATURES] + WORN, ["skinColor"]),
    "clothes": (["clothesVariant", "clothesGraphicVariant"], ["clothesColor"]),
    "background": ([], ["backgroundColor"]),
}
TRUTH = "the truth"
SOURCE = "nothing changed"
DONOR = "the whole donor"
# So many unrelated avatars supply the near miss "another shape".
STRANGERS = 2
CACHE_SIZE = 64


def _taking(base: Options, other: Options, keys: Sequence[str]) -> Options:
    """Return `base` with the values that `other` has for `keys`."""
    return base | {key: other[key] for key in keys}


def outcomes(part: str, source: Options, donor: Options, *strangers: Options) -> dict[str, Options]:
    """Return the options of a swap's true result and of its near misses. A part always has the same names."""
    shape, colour = OPTIONS[part]
    truth = _taking(source, donor, shape + colour)
    results = {TRUTH: truth, SOURCE: source, DONOR: donor}
    if shape:
        results["only the shape"] = _taking(source, donor, shape)
        results["only the colour"] = _taking(source, donor, colour)
        results |= {f"a feature stayed #{key}": _taking(truth, source, [key]) for key in shape if key not in WORN}
        results |= {f"another shape #{n}": _taking(truth, stranger, shape) for n, stranger in enumerate(strangers)}
    others = (keys for other in OPTIONS if other != part for keys in OPTIONS[other] if keys)
    return results | {f"another part came along #{keys[0]}": _taking(truth, donor, keys) for keys in others}


@lru_cache(CACHE_SIZE)
def _rendered(options: tuple[tuple[str, object], ...], size: int) -> Image.Image:
    """Render an avatar. It is cached, as many of a case's near misses are the same avatar."""
    return avatars.render(dict(options), size)


def _attempts(part: str, cases: int, seed: int, size: int) -> Iterator[tuple[list[Options], Attempt]]:
    """Yield each swap's source and donor, and its attempt, in which the source stands for the reply."""
    for case in range(cases):
        rng = random.Random(f"slotpaint evaluation requests {seed} {case}")
        drawn = [draw_options(rng) for _ in range(2 + STRANGERS)]
        given = [_rendered(tuple(options.items()), size) for options in drawn[:2]]
        misses = {name: _rendered(tuple(options.items()), SIDE) for name, options in outcomes(part, *drawn).items()}
        yield drawn[:2], Attempt(given, given[0], misses.pop(TRUTH), misses)


def score_requests(
    swap: Callable[[Image.Image, Image.Image], Image.Image], part: str, cases: int, seed: int, size: int = SIDE
) -> EditScore:
    """Score `swap`, which is given a source and a donor of `size` pixels, and must find the `part` by its name."""
    return score(replace(attempt, reply=swap(*attempt.given)) for _, attempt in _attempts(part, cases, seed, size))


def score_swaps(evaluated: EvaluatedModel, part: str, cases: int, seed: int) -> EditScore:
    """Score the same swaps with the slots that the true masks choose, so that concepts' names do not matter."""

    def swap(pair: list[Options]) -> Image.Image:
        prompt = evaluated.swap(labelled(pair[0]), labelled(pair[1]), PARTS.index(part))
        return Image.fromarray(evaluated.draw([prompt], SCORED_SIZE)[0].numpy())

    return score(replace(attempt, reply=swap(pair)) for pair, attempt in _attempts(part, cases, seed, SIDE))
