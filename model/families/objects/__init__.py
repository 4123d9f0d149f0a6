"""The object family, for a fixed camera that sees any number of objects before a background."""

from slotpaint.model.families import Family, register
from slotpaint.model.families.objects.network import ObjectSlate
from slotpaint.model.families.objects.settings import ObjectSettings

RECIPE = "slotpaint.training.recipes.objects.recipe:ObjectRecipe"

register(Family("objects", ObjectSettings, ObjectSlate, RECIPE, ("compact",)))
