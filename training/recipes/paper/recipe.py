"""The recipe of the paper's model."""

from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.model.families.paper.settings import PaperSettings
from slotpaint.training.card import NO_MASKS, Design
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.recipes.drawing import DrawingRecipe
from slotpaint.training.recipes.paper.schedule import paper_plan
from slotpaint.training.recipes.paper.trainer import PaperTrainer

PAPER_DEPARTURES = "- Outside training, every picture's slots start from one fixed draw, so that they are repeatable."
AS_OFFICIAL = {
    "slot_output": "No matrix mixes the slot heads' updates",
    "normalised_residual": "The first block's residual is its normalised input",
    "residual_dropout": "Dropout also falls on what each layer adds",
}


def paper_design(settings: PaperSettings, guidance: str) -> Design:
    changed = (text for name, text in AS_OFFICIAL.items() if getattr(settings, name) != getattr(PaperSettings(), name))
    departures = "\n".join([PAPER_DEPARTURES, *(f"- {text}, as in the official code." for text in changed)])
    return Design("A SLATE model of the paper's design.", guidance, departures)


class PaperRecipe(DrawingRecipe[PaperSettings]):
    distributed = True
    takes_masks = False

    def settings(self) -> PaperSettings:
        return paper_plan(self.spec.preset, self.spec.changes)[0]

    def trainer(self, settings: PaperSettings, data: Dataset) -> PaperTrainer:
        schedule = paper_plan(self.spec.preset, self.spec.changes)[1]
        return PaperTrainer(PaperSlate(settings).to(self.device).eval(), data, schedule, self.processes)

    def design(self, settings: PaperSettings, data: Dataset) -> Design:
        return paper_design(settings, NO_MASKS)
