"""The paper's baseline: Slot Attention with a mixture decoder."""

from slotpaint.model.families import Family, register
from slotpaint.model.families.mixture.network import Mixture
from slotpaint.model.families.mixture.settings import MixtureSettings

register(
    Family("mixture", MixtureSettings, Mixture, "slotpaint.training.recipes.mixture.recipe:MixtureRecipe", ("mixture",))
)
