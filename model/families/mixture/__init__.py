"""The paper's baseline: Slot Attention with a mixture decoder."""

from slotpaint.model.families import Family, register
from slotpaint.model.families.mixture.network import Mixture
from slotpaint.model.families.mixture.settings import SLATE_PRESET, MixtureSettings

RECIPE = "slotpaint.training.recipes.mixture.recipe:MixtureRecipe"

register(Family("mixture", MixtureSettings, Mixture, RECIPE, ("mixture", SLATE_PRESET)))
