"""Describe the installed Slotpaint: its public surface as lines of text, and pictures that its models draw.

`python tests/release/record.py` records a release, and must be run with that release installed.
"""

import argparse
import dataclasses
import inspect
import tempfile
from pathlib import Path

from PIL import Image

import slotpaint
from slotpaint import FromPicture, Selector
from slotpaint.cli import build_parser
from slotpaint.folders import SHIPPED
from slotpaint.server.app import create_app

HERE = Path(__file__).parent
DRAWN_MODELS = ("avatars", "scenes", "shapes", "stacks", "digits")
SIDE = 96
NEEDED = " is required"
LIMITS = ("minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength", "pattern")


def signature(name, function):
    yield name
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        where = f"{name} > {parameter.name}"
        yield where
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{where} is at position {position}"
        yield where + (NEEDED if parameter.default is parameter.empty else f" defaults to {parameter.default!r}")


def members(name, value):
    fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    for member in {*dir(value), *fields} - {*dir(Exception)}:
        if not member.startswith("_"):
            found = getattr(value, member, None)
            yield from signature(f"{name}.{member}", found) if inspect.isroutine(found) else [f"{name}.{member}"]


def python_names(data_dir):
    for name in slotpaint.__all__:
        value = getattr(slotpaint, name)
        yield f"python {name}"
        if inspect.isclass(value):
            yield from members(f"python {name}", value)
            yield from (f"python {name} is a {base.__name__}" for base in value.__mro__[1:])
        # A studio comes from `load`, so its constructor is not public.
        if callable(value) and name not in ("Studio", "Reference", "Cancelled"):
            yield from signature(f"python {name}", value)
    for model in ("avatars", "scenes"):
        studio = slotpaint.load(model, data_dir=data_dir, device="cpu")
        for path in ("", ".library", ".library.kept", ".library.built_in", ".checkpoint", ".checkpoint.settings"):
            value = studio
            for step in path.split(".")[1:]:
                value = getattr(value, step)
            yield from members(f"python load({model!r}){path}", value)


def flags(name, parser):
    yield name
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command, inner in action.choices.items():
                yield from flags(f"{name} {command}", inner)
            continue
        for flag in action.option_strings or [action.dest]:
            where = f"{name} > {flag}"
            yield f"{where} takes {action.nargs}"
            yield where + (NEEDED if action.required else f" defaults to {action.default}")
            yield from (f"{where} may be {choice}" for choice in action.choices or ())


def fields(where, schema, components, sent):
    """A request's required fields and limits bind the client. A reply's required fields bind the server."""
    if "$ref" in schema:
        schema = components[schema["$ref"].rpartition("/")[2]]
    for option in schema.get("anyOf", ()):
        yield from fields(where, option, components, sent)
    yield where
    yield from (f"{where} has {key} {schema[key]!r}" for key in ("type", "default", *LIMITS) if key in schema)
    yield from (f"{where} may be {choice}" for choice in schema.get("enum", ()))
    if "items" in schema:
        yield from fields(f"{where}[]", schema["items"], components, sent)
    for name, inner in schema.get("properties", {}).items():
        yield from fields(f"{where} > {name}", inner, components, sent)
        if name in schema.get("required", ()):
            yield f"{where} > {name}" + (NEEDED if sent else " is always given")


def routes(data_dir):
    schema = create_app(data_dir, "cpu").openapi()
    components = schema["components"]["schemas"]
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield route
            for parameter in operation.get("parameters", ()):
                where = f"{route} > {parameter['name']}"
                yield from fields(where, parameter["schema"], components, sent=True)
                yield from [where + NEEDED] * parameter["required"]
            for status, body in {"request": operation.get("requestBody", {}), **operation["responses"]}.items():
                yield f"{route} {status}"
                for kind, content in body.get("content", {}).items():
                    where = f"{route} {status} {kind.partition('/')[2]}"
                    yield from fields(where, content.get("schema", {}), components, sent=status == "request")


def surface(data_dir):
    return {*python_names(data_dir), *flags("slotpaint", build_parser()), *routes(data_dir)}


def drawings(model, data_dir):
    """One picture for each kind of request, by name."""
    studio = slotpaint.load(model, data_dir=data_dir, device="cpu")
    picture, donor = (Image.open(SHIPPED / model / "samples" / f"{number}.png") for number in (1, 2))
    last = Selector(index=len(studio.open(picture).slots) - 1)
    results = {
        "decompose": studio.decompose(picture),
        "replace": studio.replace(picture, last, FromPicture(donor, Selector(index=1))),
        "shuffle": studio.shuffle(seed=1),
        "sample": studio.shuffle(seed=1, temperature=1.5),
        "complete": studio.complete(seed=2),
    }
    images = {name: result.image for name, result in results.items()}
    images["thumbnail"] = studio.library.thumbnail(studio.library.tiles(studio.library.concepts()[0].name)[0].id)
    return {name: image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BOX) for name, image in images.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (HERE / "surface.txt").write_text("\n".join(sorted(surface(Path(scratch)))) + "\n")
        for model in DRAWN_MODELS:
            images = drawings(model, scratch).values()
            sheet = Image.new("RGB", (SIDE * len(images), SIDE))
            for column, image in enumerate(images):
                sheet.paste(image, (SIDE * column, 0))
            sheet.save(HERE / f"{model}.png", optimize=True)
