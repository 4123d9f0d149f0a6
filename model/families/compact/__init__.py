"""The compact family: SLATE for flat drawings, small enough to train on one processor core."""

from slotpaint.model.families import Family, register
from slotpaint.model.families.compact.network import CompactSlate
from slotpaint.model.families.compact.settings import CompactSettings

RECIPE = "slotpaint.training.recipes.compact.recipe:CompactRecipe"

register(Family("compact", CompactSettings, CompactSlate, RECIPE, ("compact",)))
