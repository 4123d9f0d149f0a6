"""How good a newly trained model is, in plain words. It is stored in the model's folder."""

from dataclasses import asdict
from pathlib import Path
from typing import Literal

from pydantic.dataclasses import dataclass

from slotpaint.stored import stored_json, write_json

FILE = "verdict.json"
VERSION = 1


@dataclass(frozen=True)
class Verdict:
    grade: Literal["good", "weak", "failed"]
    why: str
    advice: str
    """What to try next."""

    def __str__(self) -> str:
        return f"Verdict: {self.grade}. {self.why} {self.advice}"

    def save(self, model_folder: Path) -> None:
        write_json(model_folder / FILE, VERSION, asdict(self))


def read_verdict(model_folder: Path) -> Verdict | None:
    """Return a model's verdict, or None if it was never judged."""
    if not (model_folder / FILE).exists():
        return None
    with stored_json("model", model_folder / FILE, VERSION) as stored:
        return Verdict(**stored)
