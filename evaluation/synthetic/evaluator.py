"""What only a built-in data set can tell of a model: how it draws unusual prompts, and whether its edits are right."""

import os
from collections.abc import Iterator, Sequence
from functools import cache

from torch import Tensor

from slotpaint.errors import InputError
from slotpaint.evaluation.evaluator import Evaluator, ModelReport, Reference
from slotpaint.evaluation.judging import EditScore
from slotpaint.evaluation.models import EvaluatedModel
from slotpaint.evaluation.sheets import edit_sheet, strip
from slotpaint.evaluation.synthetic.fresh import AVATARS, Fresh, Unusual
from slotpaint.evaluation.synthetic.object_edits import EDITS, score_edits
from slotpaint.events import track
from slotpaint.training.synthetic.sources import built_in_described, is_built_in


class SyntheticEvaluator:
    """Takes the measures whose ground truth comes from a built-in data set's renderer."""

    def __init__(self, evaluator: Evaluator, fresh: Fresh, samples: int) -> None:
        self._evaluator = evaluator
        self._fresh = fresh
        self._samples = samples
        self._reference = cache(self._render_reference)
        self._kinds = fresh.unusual()

    def _render_reference(self, kind: Unusual) -> Reference:
        return self._evaluator.reference(kind.title, self._fresh.halves(kind.name, kind.render, self._samples))

    def _withheld_prompts(self, evaluated: EvaluatedModel) -> Iterator[Tensor]:
        """Yield prompts that give bearded avatars a hairstyle that training never paired with a beard."""
        from slotpaint.evaluation.synthetic.fresh_avatars import HAIR, withheld_donors

        bearded, hairstyles = self._fresh.halves("donors", withheld_donors, self._samples)
        size = evaluated.image_size
        for sources, donors in zip(bearded.blocks(size), hairstyles.blocks(size), strict=True):
            yield from evaluated.swaps(sources, donors, HAIR)

    def compose_unusual(self, evaluated: EvaluatedModel, result: ModelReport) -> None:
        """Draw each kind of out-of-distribution prompt, and add its distance and sheets to `result`."""
        for kind in self._kinds:
            if self._fresh.name == AVATARS:
                prompts = self._withheld_prompts(evaluated)
            else:
                prompts = evaluated.random_prompts(self._fresh.seed, kind.objects, kind.towers)
            figures = {"title": kind.title}
            result.figures.setdefault("out_of_distribution", {})[kind.name] = figures
            try:
                drawn = self._evaluator.compositions(kind.title.lower(), evaluated, prompts, self._samples)
            except InputError as error:
                figures["unavailable"] = f"It cannot make such prompts ({error})."
                continue
            figures |= self._reference(kind).figures(drawn)
            result.sheets[kind.name] = strip(drawn.first)
            result.sheets[f"real {kind.name}"] = strip(self._reference(kind).target.first)

    def _edit_scores(self, evaluated: EvaluatedModel, cases: int) -> dict[str, EditScore | str]:
        """Return each edit's score, or the reason why the model cannot make it."""
        name = self._fresh.name
        seed = self._fresh.seed
        if name == AVATARS:
            from slotpaint.evaluation.synthetic.avatar_edits import score_swaps

            return dict(score_swaps(evaluated, self._fresh, cases))
        scores: dict[str, EditScore | str] = {}
        for edit in track(EDITS[name], f"{evaluated.name}: edits"):
            try:
                scored = score_edits(evaluated.studio, name, cases, seed, only=[edit])
                scores[edit] = scored.get(edit, "Its slots have no place that could be changed.")
            except InputError as error:
                scores[edit] = f"It refuses this edit ({error})."
        return scores

    def edit(self, evaluated: EvaluatedModel, result: ModelReport, cases: int) -> None:
        """Score each of the data set's edits, and add the figures and sheets to `result`."""
        edits = result.figures.setdefault("edits", {})
        for name, score in self._edit_scores(evaluated, cases).items():
            if isinstance(score, str):
                edits[name] = {"unavailable": score}
            else:
                edits[name] = {key: value for key, value in vars(score).items() if key != "sheet"}
                result.sheets[name] = edit_sheet(score)


def built_in_set(models: Sequence[EvaluatedModel], images: str | os.PathLike[str] | None) -> str | None:
    """Return the built-in data set that `images` names, or else the one that all the models were trained on."""
    if images is not None:
        return str(images) if is_built_in(images) else None
    names = {built_in_described(evaluated.studio.checkpoint.description) for evaluated in models}
    if len(names) > 1:
        raise InputError("against", "the models know different pictures; choose some for both with --images")
    return names.pop()
