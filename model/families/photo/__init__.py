"""The photo family, whose slots are the parts of a portrait and keep their pixels."""

from slotpaint.model.families import Family, register
from slotpaint.model.families.photo.network import PhotoSlate
from slotpaint.model.families.photo.settings import PhotoSettings

register(
    Family(
        "photo-parts",
        PhotoSettings,
        PhotoSlate,
        "slotpaint.training.recipes.photo.recipe:PhotoRecipe",
        ("photo-heads",),
    )
)
