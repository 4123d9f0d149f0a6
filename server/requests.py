"""The bodies of requests."""

from typing import Annotated

from pydantic import ConfigDict, Field

from slotpaint.editing.drawn.arranging import MOST_TOWERS
from slotpaint.editing.references import Selector
from slotpaint.folders import DEFAULT_MODEL
from slotpaint.imaging import inputs
from slotpaint.model.settings import FEATURED_CONCEPT
from slotpaint.server.fields import Body, Frame, Label, Name, Picture, Point, Seed, Temperature
from slotpaint.server.references import ReferenceBody, References, SelectorBody, selector
from slotpaint.server.uploads import Uploads, framed

MAX_VARIATIONS = 32
MAX_LISTED = 500
Echo = Annotated[bool, Field(description="Where slots keep their pixels, give each upload back in one of its slots.")]
Tag = Annotated[Name | None, Field(description="Only hair with this tag, or each of several with commas between them.")]
Parts = Annotated[bool, Field(description="In photos, also list the parts of everyone, or of the person nearest `at`.")]


class ModelBody(Body):
    model: Name = DEFAULT_MODEL


class Upload(Body):
    """A picture, and how to read it."""

    image: Picture
    frame: Frame | None = None

    def picture(self, uploads: Uploads | None = None) -> inputs.Picture:
        return framed((uploads or Uploads()).picture(self.image), self.frame)


class OfPerson(Body):
    at: Point | None = Field(default=None, description="Chooses among a photograph's people, by the nearest head.")


class DecomposeBody(Upload, OfPerson, ModelBody):
    """A picture to split into slots."""

    parts: Parts = False
    echo_images: Echo = True


class CutoutBody(Upload, ModelBody):
    """A picture, and the slot to select or to cut out."""

    target: SelectorBody


class SuggestBody(OfPerson, ModelBody):
    """A photograph, and the concept to suggest `k` slots of."""

    image: Picture
    concept: Name = FEATURED_CONCEPT
    k: int = Field(default=12, ge=1, le=10 * MAX_LISTED)
    colour: Name | None = None
    tag: Tag = None
    partial: bool = Field(default=True, description="Do not wait for a library that is still being filled.")


class ChooseBody(ModelBody):
    """A picture, and the `model` that is preferred if it suits."""

    image: Picture


class OpenBody(Upload, OfPerson, ModelBody):
    """A picture to open. `max_size` limits the longer side of the copy in the reply."""

    choose: bool = Field(default=False, description="Use another model than `model` if that suits the picture better.")
    parts: Parts = False
    max_size: int = Field(default=640, ge=16, le=4096)
    ticket: Name | None = Field(default=None, description="Any random name, by which `GET /progress` tells of it.")


class DrawBody(ModelBody):
    seed: Seed = 0
    temperature: Temperature = 0.0
    recipe: bool = Field(default=False, description="Embed the prompt in the PNG, so that `/open` can restore it.")
    echo_images: Echo = True


class BaseBody(Upload):
    """A picture to paste into, and the slots that it shows. Those that the prompt also has stay as they are."""

    slots: References | None = None


class CompleteBody(DrawBody):
    """A partial prompt. With `base`, it is drawn into that picture. With `masks`, the reply's slots have masks."""

    slots: list[ReferenceBody] = Field(default=[], max_length=64)
    base: BaseBody | None = None
    preserve: bool = Field(default=True, description="False redraws all of the base's frame, at the base's size.")
    masks: bool = False


class ComposeBody(CompleteBody):
    """A prompt. With `base`, it is drawn into that picture. With `masks`, the reply's slots have masks."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"slots": [{"concept": "face"}, {"concept": "hair"}]}]})

    slots: References


class ShuffleBody(DrawBody):
    """The options of a random prompt. `objects` and `towers` are for models of objects."""

    objects: int | None = Field(default=None, ge=0, le=64, description="By default, as many as in a training picture.")
    towers: int = Field(default=1, ge=1, le=MOST_TOWERS)
    masks: bool = False


class EditBody(Upload, DrawBody):
    target: SelectorBody | None
    preserve: bool = Field(default=True, description="Paste the edit into your picture. False redraws all of it.")

    def target_selector(self) -> Selector | None:
        return selector("target", self.target) if self.target else None


class ReplaceBody(EditBody):
    """A picture, the slot to replace, and its replacement."""

    replacement: ReferenceBody | None


class VariationsBody(EditBody):
    """A picture, the slot to replace, and the replacements to try. A null replacement removes the target."""

    replacements: list[ReferenceBody | None] = Field(min_length=1, max_length=MAX_VARIATIONS)
    preview: int | None = Field(default=None, description="Give quick square close-ups with this many pixels a side.")


class SimilarBody(ModelBody):
    """A slot, and how many similar ones to find among all those of this `concept`, `colour` and `tag`."""

    slot: ReferenceBody
    k: int = Field(default=12, ge=1, le=MAX_LISTED)
    concept: Name | None = None
    colour: Name | None = None
    tag: Tag = None


class LocateBody(ModelBody):
    """A slot that keeps its pixels."""

    slot: ReferenceBody


class KeepBody(Upload, OfPerson):
    """A picture, and the slot of it to keep."""

    model: Name | None = Field(default=None, description="Must be the path's model, if it is given.")
    selector: SelectorBody
    colour: Name | None = Field(default=None, description="Keep it in this colour, such as red, blond or #b45f2b.")


class RenameBody(Body):
    label: Label | None = Field(description="Null gives the concept its name as its label again.")


class SavePromptBody(ModelBody):
    name: Label
    image: str = Field(description="A PNG that carries a recipe, as base64. The recipe names the model.")
