"""The routes that read and draw pictures. They are plain functions, so they run off the event loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from fastapi import APIRouter, Response

from slotpaint.coordinates import checked_frame
from slotpaint.editing.adjustments import no_effect
from slotpaint.editing.catalogue import Catalogue, revision_of
from slotpaint.editing.outlines import outlines_text
from slotpaint.editing.results import Result
from slotpaint.editing.studio import Studio
from slotpaint.errors import TooLarge, within
from slotpaint.events import Event, Progress, listening
from slotpaint.imaging.pictures import png_bytes, shrink
from slotpaint.server import replies, requests
from slotpaint.server.forms import FormRoute
from slotpaint.server.picture_replies import OR_FILE, Wanted
from slotpaint.server.references import Context, check_pixels, references, selector
from slotpaint.server.replies import encoded, slot_infos
from slotpaint.server.uploads import Uploads, uploaded

# The limit for all the pictures of one reply together.
MAX_VARIATION_PIXELS = 100_000_000


def _slots(result: Result, uploads: Uploads, echo: bool) -> list[replies.SlotInfo]:
    return slot_infos(result.slots, uploads.echoes(result.slots) if echo else ())


def _drawn(result: Result, body: requests.DrawBody, context: Context, wanted: Wanted) -> Response | replies.Drawn:
    """Return the picture's file if the client asked for one, and otherwise the JSON reply."""
    warnings = context.with_warnings(result.warnings)
    if wanted:
        if getattr(body, "masks", False):
            warnings.append(no_effect("masks", "a file holds the picture alone, so ask for JSON"))
        return wanted.reply(result, warnings, body.recipe)
    slots = _slots(result, context.uploads, body.echo_images)
    return replies.Drawn.of(result, image=encoded(result.png(body.recipe)), slots=slots, warnings=warnings)


def _prompted(
    studio: Studio, draw: Callable[..., Result], body: requests.CompleteBody, wanted: Wanted
) -> Response | replies.Drawn:
    """Answer `/compose` or `/complete`, with `draw` as the studio's method."""
    context = Context(studio.library)
    base = shown = None
    if body.base:
        with within("base"):
            base = body.base.picture(context.uploads)
            shown = references("slots", body.base.slots, context) if body.base.slots else None
    slots = references("slots", body.slots, context)
    result = draw(slots, base=base, base_slots=shown, **body.picked("seed", "temperature", "masks", "preserve"))
    return _drawn(result, body, context, wanted)


def edit_routes(catalogue: Catalogue) -> APIRouter:
    router = APIRouter(tags=["Editing"], route_class=FormRoute)
    progress: dict[str | None, replies.Progressed] = {}

    @contextmanager
    def reporting(ticket: str | None) -> Iterator[None]:
        """Keep the block's latest progress under its ticket."""

        def note(event: Event) -> None:
            if ticket and isinstance(event, Progress) and event.total:
                progress[ticket] = replies.Progressed(stage=event.stage, share=event.done / event.total)

        try:
            with listening(note):
                yield
        finally:
            progress.pop(ticket, None)

    @router.get("/progress")
    async def progress_of(ticket: str) -> replies.Progressed:
        """Ask how far this server is with the `/open` request that has this `ticket`."""
        return progress.get(ticket, replies.Progressed())

    @router.post("/decompose")
    def decompose(body: requests.DecomposeBody) -> replies.Decomposed:
        """Split a picture into slots, and redraw it from them alone."""
        uploads = Uploads()
        result = catalogue.studio(body.model).decompose(body.picture(uploads), at=body.at, parts=body.parts)
        slots = _slots(result, uploads, body.echo_images)
        return replies.Decomposed.of(result, slots=slots, reconstruction=encoded(result.image))

    @router.post("/choose_model")
    def choose_model(body: requests.ChooseBody) -> dict[Literal["model"], str]:
        """Name the model that suits a picture: its recipe's, one that knows its kind, or else that of photographs."""
        return {"model": catalogue.suited_to(uploaded(body.image), body.model)}

    @router.post("/open")
    def open_picture(body: requests.OpenBody) -> replies.Opened:
        """Get a small upright copy of a picture and its slots.

        If it is a PNG with a recipe, that prompt is restored.
        """
        with reporting(body.ticket):
            frame = None if body.frame is None else checked_frame(body.frame)
            picture = uploaded(body.image)
            model = catalogue.suited_to(picture, body.model) if body.choose else body.model
            result, restored = catalogue.open(picture, model, body.at, frame, body.parts)
        return replies.Opened.of(
            result,
            revision=revision_of(catalogue.listing(result.model).checkpoint),
            picture=encoded(png_bytes(shrink(result.image, body.max_size), outlines_text(picture))),
            width=result.image.width,
            height=result.image.height,
            slots=slot_infos(result.slots),
            restored=restored,
        )

    @router.post("/select")
    def select(body: requests.CutoutBody) -> replies.Selected:
        """Get the masks of the slots that a target picks. It is quicker than cutting them out."""
        result = catalogue.studio(body.model).select(body.picture(), selector("target", body.target))
        return replies.Selected.of(result, slots=slot_infos(result.slots))

    @router.post("/cutout", response_model=replies.CutOut, responses=OR_FILE)
    def cutout(body: requests.CutoutBody, wanted: Wanted) -> Response | replies.CutOut:
        """Get a PNG of the picture's size, in which only the target is opaque."""
        result = catalogue.studio(body.model).cutout(body.picture(), selector("target", body.target))
        if wanted:
            return wanted.reply(result, result.warnings)
        return replies.CutOut.of(result, image=encoded(result.png(recipe=False)), slots=slot_infos(result.slots))

    @router.post("/locate")
    def locate(body: requests.LocateBody) -> replies.Located:
        """Get the picture that a slot's pixels come from, and its mask there, to correct with strokes."""
        studio = catalogue.studio(body.model)
        context = Context(studio.library)
        result = studio.locate(body.slot.reference("slot", context))
        [slot] = slot_infos(result.slots)
        return replies.Located(image=encoded(result.image), slot=slot, warnings=context.with_warnings(result.warnings))

    @router.post("/compose", response_model=replies.Drawn, responses=OR_FILE)
    def compose(body: requests.ComposeBody, wanted: Wanted) -> Response | replies.Drawn:
        """Draw a picture from a prompt of slots."""
        studio = catalogue.studio(body.model)
        return _prompted(studio, studio.compose, body, wanted)

    @router.post("/complete", response_model=replies.Drawn, responses=OR_FILE)
    def complete(body: requests.CompleteBody, wanted: Wanted) -> Response | replies.Drawn:
        """Add the slots that a partial prompt lacks, and draw it. An empty prompt gives a wholly new picture."""
        studio = catalogue.studio(body.model)
        return _prompted(studio, studio.complete, body, wanted)

    @router.post("/shuffle", response_model=replies.Drawn, responses=OR_FILE)
    def shuffle(body: requests.ShuffleBody, wanted: Wanted) -> Response | replies.Drawn:
        """Draw a random prompt from the library: a slot of each concept, or a background with objects or towers."""
        studio = catalogue.studio(body.model)
        result = studio.shuffle(**body.picked("objects", "towers", "seed", "temperature", "masks"))
        return _drawn(result, body, Context(studio.library), wanted)

    @router.post("/replace_slot", response_model=replies.Drawn, responses=OR_FILE)
    def replace_slot(body: requests.ReplaceBody, wanted: Wanted) -> Response | replies.Drawn:
        """Replace a slot of a picture. A null `target` adds a slot, and a null `replacement` removes the target."""
        studio = catalogue.studio(body.model)
        context = Context(studio.library)
        picture, target = body.picture(context.uploads), body.target_selector()
        replacement = body.replacement.reference("replacement", context) if body.replacement else None
        result = studio.replace(picture, target, replacement, **body.picked("preserve", "seed", "temperature"))
        return _drawn(result, body, context, wanted)

    @router.post("/variations")
    def variations(body: requests.VariationsBody) -> replies.Variations:
        """Make the same edit with each of several replacements, decoded as one batch."""
        check_pixels("replacements", (each.image if each else None for each in body.replacements))
        studio = catalogue.studio(body.model)
        context = Context(studio.library)
        picture = context.uploads.picture(body.image)
        if not body.preview and picture.width * picture.height * len(body.replacements) > MAX_VARIATION_PIXELS:
            cause = f"the reply would have more than {MAX_VARIATION_PIXELS:,} pixels; send fewer, or a smaller image"
            raise TooLarge("replacements", cause)
        target = body.target_selector()
        replacements = [
            replacement.reference(f"replacements[{number}]", context) if replacement else None
            for number, replacement in enumerate(body.replacements)
        ]
        options = body.picked("preserve", "seed", "temperature", "preview")
        results = studio.variations(body.picture(context.uploads), target, replacements, **options)
        return replies.Variations.of(
            results[0],
            images=[encoded(result.png(body.recipe)) for result in results],
            slots=[slot_infos(result.slots) for result in results],
            warnings=context.with_warnings(results[0].warnings),
            alternatives=[result.alternative for result in results],
        )

    return router
