"""What only a built-in data set can tell of a model: how it draws unusual prompts, and whether its edits are right."""

import os
from collections.abc import Iterator, Sequence

from torch import Tensor

from slotpaint.errors import InputError
from slotpaint.evaluation.evaluator import Evaluator, ModelReport, Results
from slotpaint.evaluation.models import EvaluatedModel
from slotpaint.evaluation.synthetic.fresh import AVATARS, Fresh
from slotpaint.evaluation.synthetic.object_edits import EDITS, score_edits
from slotpaint.events import track
from slotpaint.training.synthetic.sources import built_in_described, is_built_in


def _withheld_prompts(evaluated: EvaluatedModel, fresh: Fresh, samples: int) -> Iterator[Tensor]:
    """Yield prompts that give bearded avatars a hairstyle that training never paired with a beard."""
    from slotpaint.evaluation.synthetic.fresh_avatars import HAIR, withheld_donors

    bearded, hairstyles = fresh.halves("donors", withheld_donors, samples)
    return (evaluated.swap(bearded.picture(n), hairstyles.picture(n), HAIR) for n in range(samples))


def compose_unusual(evaluator: Evaluator, fresh: Fresh, samples: int, results: Results) -> None:
    """Have each model draw each kind of out-of-distribution prompt, and add the distances and sheets to its result."""
    for kind in fresh.unusual():
        real = evaluator.reference(kind.title, fresh.halves(kind.name, kind.render, samples))
        for evaluated, result in results.items():
            if fresh.name == AVATARS:
                prompts = _withheld_prompts(evaluated, fresh, samples)
            else:
                prompts = evaluated.random_prompts(fresh.seed, kind.objects, kind.towers)
            figures = result.figures.setdefault("out_of_distribution", {})[kind.name] = {"title": kind.title}
            try:
                drawn = evaluator.compositions(kind.title.lower(), evaluated, prompts, samples)
            except InputError as error:
                figures["unavailable"] = f"It cannot make such prompts ({error})."
            else:
                figures |= real.figures(drawn)
                result.show(kind.name, drawn.first, real.target.first)


def score_each_edit(evaluated: EvaluatedModel, fresh: Fresh, cases: int, result: ModelReport) -> None:
    """Score each of the data set's edits, and add its figures and sheet, or why it cannot be made, to `result`."""
    edits = result.figures["edits"] = {}
    scores = {}
    if fresh.name == AVATARS:
        from slotpaint.evaluation.synthetic.avatar_edits import OPTIONS, score_swaps

        parts = track(OPTIONS, f"{evaluated.name}: edits")
        scores = {f"swap the {part}": score_swaps(evaluated, part, cases, fresh.seed) for part in parts}
    for edit in track(EDITS.get(fresh.name, {}), f"{evaluated.name}: edits"):
        edits[edit] = {"unavailable": "Its slots have no place that could be changed."}
        try:
            scores |= score_edits(evaluated.studio, fresh.name, cases, fresh.seed, only=[edit])
        except InputError as error:
            edits[edit] = {"unavailable": f"It refuses this edit ({error})."}
    for edit, score in scores.items():
        edits[edit] = vars(score).copy()
        result.sheets[edit] = edits[edit].pop("sheet")


def built_in_set(models: Sequence[EvaluatedModel], images: str | os.PathLike[str] | None) -> str | None:
    """Return the built-in data set that `images` names, or else the one that all the models were trained on."""
    if images is not None:
        return str(images) if is_built_in(images) else None
    names = {built_in_described(evaluated.studio.checkpoint.description) for evaluated in models}
    if len(names) > 1:
        raise InputError("against", "the models know different pictures; choose some for both with --images")
    return names.pop()
