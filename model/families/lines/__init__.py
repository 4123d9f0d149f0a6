"""The line family: the compact family's stages, for drawings with outlines."""

from slotpaint.model.families import Family, register
from slotpaint.model.families.lines.network import LineSlate
from slotpaint.model.families.lines.settings import LineSettings

register(Family("lines", LineSettings, LineSlate, "slotpaint.training.recipes.lines.recipe:LineRecipe", ("compact",)))
