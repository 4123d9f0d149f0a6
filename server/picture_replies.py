"""Reply with a picture's file in place of JSON, in the format that the client accepts."""

import json
import re
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Header, Query, Response

from slotpaint.editing.adjustments import no_effect
from slotpaint.editing.results import Result
from slotpaint.imaging.exporting import LOSSLESS, QUALITY, losses

FORMATS = {"image/png": "PNG", "image/jpeg": "JPEG", "image/webp": "WEBP", "image/vnd.adobe.photoshop": "PSD"}
WARNINGS_HEADER = "Slotpaint-Warnings"
# Proxies refuse a reply whose headers pass 4 KiB.
MAX_WARNINGS_BYTES = 3000
_WARNINGS = {"description": "With a picture's file, any warnings, as a JSON list.", "schema": {"type": "string"}}
OR_FILE: dict[int | str, dict[str, Any]] = {
    200: {"content": {media_type: {} for media_type in FORMATS}, "headers": {WARNINGS_HEADER: _WARNINGS}}
}


def accepted_picture(accept: str) -> str | None:
    """Return the type of picture that an Accept header prefers, or None if it is content with JSON."""
    weights = {}
    for item in accept.lower().split(","):
        weight = re.search(r";\s*q=(\d*\.?\d+)", item)
        weights[item.partition(";")[0].strip()] = float(weight[1]) if weight else 1.0
    # Browsers and Java name JPEG or WebP beside HTML in every request.
    to_beat = max(weights.get("text/html", 0), weights.get("application/json", 0))
    wanted = [each for each in FORMATS if weights.get(each, 0) > (0 if each == "image/png" else to_beat)]
    return max(wanted, key=weights.__getitem__, default=None)


def warnings_header(warnings: list[str]) -> str:
    """JSON escapes the warnings' line breaks, and whatever is not ASCII."""
    while len(header := json.dumps(warnings)) > MAX_WARNINGS_BYTES:
        longest = max(map(len, warnings))
        if longest > 100:
            warnings = [text if len(text) < longest else text[: longest * 3 // 4] + "..." for text in warnings]
        else:
            warnings = warnings[:-1]
    return header


class WantedFile(NamedTuple):
    media_type: str
    quality: int

    def reply(self, result: Result, warnings: list[str], recipe: bool = False) -> Response:
        """Return the result's file, with the warnings in a header."""
        format = FORMATS[self.media_type]
        warnings = warnings + losses(result.image, format)
        if recipe and format != "PNG":
            warnings.append(no_effect("recipe", "only a PNG carries one"))
        headers = {WARNINGS_HEADER: warnings_header(warnings)} if warnings else None
        content = result.file(format, quality=self.quality, recipe=recipe)
        return Response(content, headers=headers, media_type=self.media_type)


async def _wanted(
    accept: Annotated[str, Header(description=f"Any of {', '.join(FORMATS)} asks for the file.")] = "",
    quality: Annotated[int, Query(ge=1, le=LOSSLESS, description="That of a JPEG or a WebP.")] = QUALITY,
) -> WantedFile | None:
    return WantedFile(media_type, quality) if (media_type := accepted_picture(accept)) else None


Wanted = Annotated[WantedFile | None, Depends(_wanted)]
