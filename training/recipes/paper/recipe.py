"""The recipe of the paper's model."""

from dataclasses import replace

from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.model.families.paper.settings import SMALL_PRESET, PaperSettings
from slotpaint.training.card import UNGUIDED, Design
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.recipes.drawing import DrawingRecipe
from slotpaint.training.recipes.paper.schedule import Stages, paper_plan, small_settings
from slotpaint.training.recipes.paper.staged import STAGED_DEPARTURES, StagedSlateTrainer
from slotpaint.training.recipes.paper.trainer import PaperTrainer
from slotpaint.training.spec import TrainingSpec, with_changes
from slotpaint.training.trainer import Trainer

PAPER_DEPARTURES = "- Outside training, every picture's slots start from one fixed draw, so that they are repeatable."
SMALL_DEPARTURES = f"""\
The networks and the two losses are the paper's. These are the differences from its model for 3D Shapes:

- Pictures are {{settings.image_size}} px and the vocabulary is {{settings.levels}}. The paper has 64 and 1,024.
- Its transformer has {{settings.depth}} layers and {{settings.heads}} heads. The paper has 4 and 4.
- The transformer has width {{settings.width}} and the slots {{settings.slot_width}}. The paper has 192.
{STAGED_DEPARTURES}
- Slot attention and embeddings are frozen after {{stages.encoder_steps:,}} steps, and the transformer goes on alone.
- The transformer has no dropout. Instead, up to 95% of its input tokens are hidden in training."""
SETTLED = """\
- Outside training, every picture's slots start from the k-means centres of the training pictures' slots, and not from
  a random draw. So they are repeatable, and seldom share a part."""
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
    """Trains a published preset by the paper's schedule, and the small one in stages."""

    takes_masks = False

    def __init__(self, spec: TrainingSpec) -> None:
        self.small = spec.preset == SMALL_PRESET
        self.distributed = not self.small
        super().__init__(spec)

    def settings(self) -> PaperSettings:
        return small_settings(self.spec.changes) if self.small else paper_plan(self.spec.preset, self.spec.changes)[0]

    def _stages(self) -> Stages:
        return with_changes(Stages, {}, self.spec.changes, PaperSettings)

    def trainer(self, settings: PaperSettings, data: Dataset) -> Trainer:
        model = PaperSlate(settings).to(self.device).eval()
        if self.small:
            return StagedSlateTrainer(model, data, self._stages())
        return PaperTrainer(model, data, paper_plan(self.spec.preset, self.spec.changes)[1], self.processes)

    def design(self, settings: PaperSettings, data: Dataset) -> Design:
        design = paper_design(settings, UNGUIDED)
        if not self.small:
            return design
        stages = self._stages()
        start = SETTLED if stages.settled_start else PAPER_DEPARTURES
        small = f"{SMALL_DEPARTURES.format(settings=settings, stages=stages)}\n{start}"
        return replace(design, departures=design.departures.replace(PAPER_DEPARTURES, small))
