"""The recipe of a photo model."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

from slotpaint.events import say
from slotpaint.folders import CARD
from slotpaint.identity import whole_model
from slotpaint.library.parts.build import subject_reader, write_library
from slotpaint.model.checkpoint import load_parts_model, save_checkpoint
from slotpaint.model.families.portraits.network import PortraitModel
from slotpaint.model.families.portraits.settings import PortraitSettings
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import backbone_folder
from slotpaint.training.recipes.base import Recipe
from slotpaint.training.recipes.portraits.card import photo_card
from slotpaint.training.recipes.portraits.plan import PortraitPlan, check_plan
from slotpaint.training.recipes.portraits.run import PortraitRun
from slotpaint.training.spec import with_changes

LIBRARY_PICTURES_A_MINUTE = 6


def publish_photo_model(
    folder: Path,
    trained: PortraitModel,
    backbone: Backbone,
    description: str,
    files: Sequence[Path],
    card: Callable[[str], str],
    address: str | None = None,
    root: Path | None = None,
) -> None:
    """Write a model's folder, whole or not at all. `card` makes the card from a line about the library."""
    # Imported here, so that training itself runs where FAISS is not installed.
    from slotpaint.library.carrying import carry_photographs

    with whole_model(folder) as draft:
        checkpoint = save_checkpoint(draft, trained, description, 0)
        # The library comes from the weights as they were stored.
        model = load_parts_model(draft, checkpoint, trained.device)
        library = write_library(draft, model, backbone, checkpoint.fingerprint, files, address=address, root=root)
        carry_photographs(draft, folder, subject_reader(model, backbone))
        say(library)
        (draft / CARD).write_text(card(library), "utf-8", "backslashreplace")


class PortraitRecipe(Recipe):
    @cached_property
    def plan(self) -> PortraitPlan:
        spec = self.spec
        # A cell of the layout has one level for each part.
        levels = {"levels": spec.changes["slots"]} if "slots" in spec.changes else {}
        settings = with_changes(PortraitSettings, {}, spec.changes | levels)
        return PortraitPlan(Path(spec.source).expanduser().resolve(), spec.mask_folder, spec.pictures, settings)

    def check(self) -> str:
        return self.plan.source.name

    def train(self) -> None:
        plan = self.plan
        minutes = self.spec.minutes
        check_plan(self.run_folder, self.model_folder, plan)
        backbone = Backbone(backbone_folder(plan.settings.pretrained), self.device)
        run = PortraitRun(self.run_folder, plan, minutes, backbone)
        work = run.fit()
        description = f"It knows the subjects of pictures like those in the folder {plan.source.name!r}."
        taught = plan.teacher is not None
        card = partial(
            photo_card,
            plan.settings,
            description,
            self.spec.command(),
            self.hardware(),
            len(run.labelled),
            taught,
            work,
        )
        whole = [file for file, labelled in run.labelled.items() if labelled.whole]
        count = max(round(LIBRARY_PICTURES_A_MINUTE * minutes), 12)
        publish_photo_model(self.model_folder, run.model, backbone, description, whole[:count], card)
