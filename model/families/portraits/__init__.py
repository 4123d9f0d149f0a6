"""The family of portraits, whose slots are the parts of a portrait and keep their pixels."""

from slotpaint.model.families import Family, register
from slotpaint.model.families.portraits.network import PortraitModel
from slotpaint.model.families.portraits.settings import PortraitSettings

register(
    Family(
        "portraits",
        PortraitSettings,
        PortraitModel,
        "slotpaint.training.recipes.portraits.recipe:PortraitRecipe",
        ("photo-heads",),
    )
)
