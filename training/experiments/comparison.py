"""Tune and train several methods, each for the same processor time."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from slotpaint.errors import InputError
from slotpaint.events import say, track
from slotpaint.saving import whole_file
from slotpaint.training.experiments.learner import Learner, predict
from slotpaint.training.experiments.methods import TSPNS, Method, SetLoss, build
from slotpaint.training.experiments.networks import Sizes
from slotpaint.training.experiments.sets import Examples, Prediction
from slotpaint.training.spec import check_minutes

TRIAL_SHARE = 0.1
RATE_FACTOR = 3
STEP_FACTOR = 4
ROUNDS = 40
CURVE_POINTS = 10
MOST_VALIDATION = 256
MOST_HELD_OUT = 1000

Scorer = Callable[[Prediction, Examples], dict[str, float]]


@dataclass(frozen=True)
class Budget:
    minutes: float
    """The processor time of each method's final training. Its five trials take half as much again."""
    seed: int
    device: torch.device
    seeds: int = 1
    """How many times each method is trained, with successive seeds. It is tuned once."""

    def __post_init__(self) -> None:
        check_minutes(self.minutes)
        if not 0 <= self.seed < 2**63:
            raise InputError("seed", "must be from 0 to 2**63 - 1")
        if self.seeds < 1:
            raise InputError("seeds", "must be at least 1")


@dataclass(frozen=True)
class Split:
    training: Examples
    validation: Examples
    """The examples that tuning is scored on."""
    held_out: Examples
    """The examples for the reported figures, and for nothing else."""


def split_points(count: int, group_size: int = 1) -> tuple[int, int]:
    """Return the first validation row and the first held-out row. No group of related examples is divided."""
    validation = min(MOST_VALIDATION, count // 8) // group_size * group_size
    held_out = min(MOST_HELD_OUT, count // 8) // group_size * group_size
    if not validation:
        raise InputError("data", f"{count} examples are too few to hold any out")
    end = count // group_size * group_size - held_out
    return end - validation, end


def split(examples: Examples, group_size: int = 1) -> Split:
    validation, held_out = split_points(len(examples.present), group_size)
    return Split(*(examples.rows(slice(*ends)) for ends in pairwise((0, validation, held_out, None))))


@dataclass(frozen=True)
class Result:
    """What a comparison found for one method."""

    method: Method
    """As trained with the first seed."""
    figures: dict[str, float]
    """Its held-out scores, as means over the seeds."""
    record: dict[str, Any]
    """Those figures, its tuning, and each seed's run."""


@dataclass(frozen=True)
class Comparison:
    """A comparison of methods on the same data, with the same sizes and the same budget."""

    data: Split
    sizes: Sizes
    budget: Budget
    error: Callable[[Prediction, Examples], float]
    """The validation error that tuning minimises."""
    augment: Callable[[Examples], Examples] = lambda examples: examples

    def run(self, entries: Mapping[str, tuple[str, SetLoss]], scorer: Scorer) -> dict[str, Result]:
        """Tune each label's method with its loss, train it with each seed, and score it on the held-out examples."""
        tuned = {label: self.tune(*entry) for label, entry in track(entries.items(), "Tuning")}
        methods: dict[str, Method] = {}
        runs: dict[str, list[dict[str, Any]]] = {label: [] for label in entries}
        scores: dict[str, list[dict[str, float]]] = {label: [] for label in entries}
        for seed in range(self.budget.seed, self.budget.seed + self.budget.seeds):
            learners = {label: self._learner(*entries[label], best, 1, seed) for label, (best, _) in tuned.items()}
            for label, record in self._train(learners).items():
                methods.setdefault(label, learners[label].method)
                scores[label].append(scorer(predict(learners[label].method, self.data.held_out), self.data.held_out))
                runs[label].append({"seed": seed} | scores[label][-1] | record)
        results = {}
        for label, (best, trials) in tuned.items():
            figures = {name: fmean(each[name] for each in scores[label]) for name in scores[label][0]}
            record = {name: runs[label][0][name] for name in ("seconds", "steps", "diverged")}
            record["parameters"] = sum(parameter.numel() for parameter in methods[label].parameters())
            record |= {"chosen": _choices(entries[label][0], best), "trials": trials, "runs": runs[label]}
            results[label] = Result(methods[label], figures, figures | record)
        return results

    def _train(self, learners: Mapping[str, Learner]) -> dict[str, dict[str, Any]]:
        """Train the learners to the end, and return a record of each, with its validation error along the way."""
        validation = self.data.validation
        curves: dict[str, list[float]] = {label: [] for label in learners}
        # They take turns, so that a machine whose speed drifts favours none of them.
        for turn in track(range(1, ROUNDS + 1), "Training"):
            for label, learner in learners.items():
                learner.advance(turn / ROUNDS)
                if turn * CURVE_POINTS % ROUNDS == 0:
                    # The size MLP is fitted only at the end.
                    sizes = validation.sizes if learner.method.size else None
                    curves[label].append(self.error(predict(learner.method.eval(), validation, sizes), validation))
        records: dict[str, dict[str, Any]] = {}
        for label, learner in learners.items():
            learner.finish()
            if learner.diverged:
                say(f"{label} diverged, and is scored as it was after {learner.steps} steps.")
            records[label] = {"seconds": round(learner.spent, 1), "steps": learner.steps, "diverged": learner.diverged}
            records[label] |= {"curve": curves[label]}
        return records

    def tune(self, name: str, loss: SetLoss) -> tuple[Sizes, list[dict[str, float]]]:
        """Return the best sizes of five trials, and each trial's record.

        Three try learning rates. Two more try DSPN's step size, or finer rates for TSPN.
        """
        errors = {self.sizes: self._trial(name, loss, self.sizes)}
        second = ("learning_rate", math.sqrt(RATE_FACTOR)) if name in TSPNS else ("step_size", STEP_FACTOR)
        best = self.sizes
        for field, factor in (("learning_rate", RATE_FACTOR), second):
            for value in (getattr(best, field) / factor, getattr(best, field) * factor):
                other = replace(best, **{field: value})
                errors[other] = self._trial(name, loss, other)
            best = min(errors, key=errors.__getitem__)
        return best, [_choices(name, sizes) | {"error": error} for sizes, error in errors.items()]

    def _trial(self, name: str, loss: SetLoss, sizes: Sizes) -> float:
        learner = self._learner(name, loss, sizes, TRIAL_SHARE, self.budget.seed)
        learner.finish()
        error = self.error(predict(learner.method, self.data.validation), self.data.validation)
        return math.inf if learner.diverged or math.isnan(error) else error

    def _learner(self, name: str, loss: SetLoss, sizes: Sizes, share: float, seed: int) -> Learner:
        torch.manual_seed(seed)
        method = build(name, sizes, self.data.training, loss).to(self.budget.device)
        return Learner(method, self._draw, 60 * self.budget.minutes * share)

    def _draw(self, count: int) -> Examples:
        rows = torch.randint(len(self.data.training.present), (count,))
        return self.augment(self.data.training.rows(rows)).to(self.budget.device)

    def write(self, path: Path, methods: Mapping[str, Mapping[str, Any]], **more: object) -> None:
        """Write the setup and each method's record as JSON."""
        counts = {name: len(examples.present) for name, examples in vars(self.data).items()}
        setup = {"minutes": self.budget.minutes, "seed": self.budget.seed, "device": self.budget.device.type}
        figures = {**setup, "sizes": asdict(self.sizes), "examples": counts, **more, "methods": methods}
        # JSON has no infinity or NaN, so a diverged figure is written as null.
        strict = json.loads(json.dumps(figures), parse_constant=lambda _: None)
        with whole_file(path) as file:
            file.write(json.dumps(strict, indent=1).encode() + b"\n")


def _choices(name: str, sizes: Sizes) -> dict[str, float]:
    return {"learning_rate": sizes.learning_rate} | ({} if name in TSPNS else {"step_size": sizes.step_size})
