"""The parts family, whose slots are the parts of any one kind of subject and keep their pixels."""

from slotpaint.model.families import Family, register
from slotpaint.model.families.parts.network import PartsModel
from slotpaint.model.families.parts.settings import PartsSettings

register(
    Family("parts", PartsSettings, PartsModel, "slotpaint.training.recipes.parts.recipe:PartsRecipe", ("photo-parts",))
)
