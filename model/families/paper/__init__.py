"""The paper family: SLATE as Singh, Deng and Ahn published it."""

from slotpaint.model.families import Family, register
from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.model.families.paper.settings import PRESETS, SMALL_PRESET, PaperSettings

RECIPE = "slotpaint.training.recipes.paper.recipe:PaperRecipe"

register(Family("paper", PaperSettings, PaperSlate, RECIPE, (SMALL_PRESET, *PRESETS)))
