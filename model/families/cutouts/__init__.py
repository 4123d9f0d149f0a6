"""The cut-out family, whose slots are the objects of any picture and keep their pixels."""

from slotpaint.model.families import Family, register
from slotpaint.model.families.cutouts.network import CutoutModel
from slotpaint.model.families.cutouts.settings import CutoutSettings

RECIPE = "slotpaint.training.recipes.cutouts.recipe:CutoutRecipe"
register(Family("cutouts", CutoutSettings, CutoutModel, RECIPE, ("photo-objects", "photo-shadows")))
