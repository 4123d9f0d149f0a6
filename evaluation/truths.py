"""What only a built-in data set can tell of a model: how it draws unusual prompts, and whether its edits are right."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from torch import Tensor
from tqdm import tqdm

from slotpaint.errors import InputError
from slotpaint.evaluation.bench import Bench, Findings, Reference
from slotpaint.evaluation.fresh import AVATARS, Fresh, Unusual
from slotpaint.evaluation.judging import EditScore
from slotpaint.evaluation.sheets import edit_sheet, strip
from slotpaint.evaluation.subject import Subject


class Truths:
    def __init__(self, bench: Bench, fresh: Fresh, samples: int) -> None:
        self._bench, self._fresh, self._samples = bench, fresh, samples
        self._reference = cache(self._render_reference)
        self.kinds = fresh.unusual()

    def _render_reference(self, kind: Unusual) -> Reference:
        return self._bench.reference(kind.title, self._fresh.halves(kind.name, kind.render, self._samples))

    def _withheld_prompts(self, subject: Subject) -> Iterator[Tensor]:
        from slotpaint.evaluation.fresh_avatars import HAIR, withheld_donors

        bearded, coiffed = (
            h.blocks(subject.image_size) for h in self._fresh.halves("donors", withheld_donors, self._samples)
        )
        for sources, donors in zip(bearded, coiffed, strict=True):
            yield from subject.swaps(sources, donors, HAIR)

    def compose_unusual(self, subject: Subject, findings: Findings) -> None:
        for kind in self.kinds:
            if self._fresh.name == AVATARS:
                prompts = self._withheld_prompts(subject)
            else:
                prompts = subject.random_prompts(self._fresh.seed, kind.objects, kind.towers)
            figures = findings.figures.setdefault("out_of_distribution", {})[kind.name] = {"title": kind.title}
            try:
                drawn = self._bench.compositions(kind.title.lower(), subject, prompts, self._samples)
            except InputError as error:
                figures["unavailable"] = f"It cannot make such prompts ({error})."
                continue
            figures |= self._reference(kind).figures(drawn)
            findings.sheets[kind.name] = strip(drawn.first)
            findings.sheets[f"real {kind.name}"] = strip(self._reference(kind).target.first)

    def _edit_scores(self, subject: Subject, cases: int, data_dir: Path) -> dict[str, EditScore | str]:
        name, seed = self._fresh.name, self._fresh.seed
        if name == AVATARS:
            from slotpaint.evaluation.avatar_edits import score_swaps

            return dict(score_swaps(subject, self._fresh, cases))
        from slotpaint.evaluation.object_edits import EDITS, score_edits
        from slotpaint.evaluation.routes import in_process

        scores: dict[str, EditScore | str] = {}
        with in_process(data_dir, subject.model.device.type, subject.name) as post:
            for edit in tqdm(EDITS[name], f"{subject.name}: edits"):
                try:
                    scored = score_edits(post, name, cases, seed, only=[edit])
                    scores[edit] = scored.get(edit, "Its slots have no place that could be changed.")
                except InputError as error:
                    scores[edit] = f"It refuses this edit ({error})."
        return scores

    def edit(self, subject: Subject, findings: Findings, cases: int, data_dir: Path) -> None:
        edits = findings.figures["edits"] = {}
        for name, score in self._edit_scores(subject, cases, data_dir).items():
            if isinstance(score, str):
                edits[name] = {"unavailable": score}
            else:
                edits[name] = {key: value for key, value in vars(score).items() if key != "sheet"}
                findings.sheets[name] = edit_sheet(score)
