"""The paper family: SLATE as Singh, Deng and Ahn published it."""

from slotpaint.model.families import Family, register
from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.model.families.paper.settings import PRESETS, PaperSettings

register(
    Family("paper", PaperSettings, PaperSlate, "slotpaint.training.recipes.paper.recipe:PaperRecipe", tuple(PRESETS))
)
