"""The recipe of a model of objects, for sources that say how their objects are arranged."""

from slotpaint.model.families.objects.network import ObjectSlate
from slotpaint.model.families.objects.settings import ObjectSettings
from slotpaint.training.card import Design
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.recipes.drawing import DrawingRecipe
from slotpaint.training.recipes.objects.initialisation import write_start
from slotpaint.training.recipes.objects.trainer import ObjectTrainer
from slotpaint.training.spec import with_changes

OBJECTS_GUIDED = """\
**Masks guided this model.** Objects' masks taught the finder, and the outlines that slots draw. Shadows and
reflections have no masks. Pictures come in pairs that show the same objects in other places, and each object is often
drawn from the slot of its twin. The paper uses no labels of any kind. Editing needs none."""
OBJECTS_UNGUIDED = """\
**No masks guided this model, but stand-ins for them did.** Before training, the background was fitted to the pictures.
What it does not explain was {split}, and those model-labelled objects took the place of masks.
In the paper, slots divide a picture with no such step."""
GIVEN_FACTS = """\
**It was also given facts about the renderer**, which the paper's model must do without:

- A picture has {objects}, and an object fits in a square of {settings.span} px.
- The camera is fixed. What lies behind the objects ({backgrounds}) is a mix of {settings.textures} fixed map{plural}.
- {effects}"""
OBJECT_DEPARTURES = """\
- A token is its patch's principal components, rounded, not a code of a Gumbel-softmax dVAE. The transformer
  predicts them together, each as a rounded Gaussian.
- Most of the drawing is done before the transformer. Each slot draws its object, shadow and reflection around its
  centre; the transformer reads that sketch, and changes it little.
- Slots start where a CNN's cells vote for an object's centre, and compete for cells by those votes. A slot's value is
  read from a glimpse around its centre. Masks are the sketch's, not attention maps.
- A background's slot is a least-squares fit of a few fixed maps, so the camera and its patterns must not move.
- A small CNN enlarges the picture that the tokens hold. The optimiser is SOAP."""


def object_guidance(settings: ObjectSettings, masks: bool) -> str:
    """Describe everything but the pictures that guides a model of objects."""
    single = settings.arrangement == "single"
    most = settings.slots - len(settings.background_names)
    effects = ["Objects cast shadows, which at most halve the light." if settings.shadows else "There are no shadows."]
    effects += ["A mirror above the objects reflects them."] * settings.mirror
    effects += ["Objects stand in towers."] * (settings.arrangement == "tower")
    facts = GIVEN_FACTS.format(
        settings=settings,
        objects="one object" if single else f"at most {most} objects",
        backgrounds=", then ".join(settings.background_names),
        plural="s" * (settings.textures > 1),
        effects=" ".join(effects),
    )
    unguided = OBJECTS_UNGUIDED.format(split="taken as one object" if single else "split into objects by hue")
    return f"{OBJECTS_GUIDED if masks else unguided}\n\n{facts}"


class ObjectRecipe(DrawingRecipe[ObjectSettings]):
    def suits_source(self) -> bool:
        return self.source.object_settings is not None

    def settings(self) -> ObjectSettings:
        return with_changes(ObjectSettings, self.source.object_settings or {}, self.spec.changes)

    def prepare(self, settings: ObjectSettings, data: Dataset) -> ObjectSettings:
        write_start(self.run_folder, data, settings)
        return settings

    def trainer(self, settings: ObjectSettings, data: Dataset) -> ObjectTrainer:
        return ObjectTrainer(ObjectSlate(settings).to(self.device), data, self.run_folder)

    def design(self, settings: ObjectSettings, data: Dataset) -> Design:
        guidance = object_guidance(settings, bool(data.parts))
        return Design("A compact SLATE model of objects.", guidance, OBJECT_DEPARTURES)
