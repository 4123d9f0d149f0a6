"""The manual names every route, command and flag, and its links lead somewhere."""

import argparse
import re
from pathlib import Path

import pytest

from slotpaint.cli import build_parser
from slotpaint.server.app import create_app

ROOT = Path(__file__).parents[2]
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS, *sorted(ROOT.glob("checkpoints/*/README.md"))]
# FastAPI adds this for OAuth logins in `/docs`, and Slotpaint has none.
UNUSED_ROUTES = {"GET /docs/oauth2-redirect"}


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.M | re.S)


def links(page):
    """The relative ones, as (file, anchor)."""
    targets = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    parts = [target.partition("#") for target in targets if not re.match(r"[a-z]+:", target)]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def routes(router):
    """Those that the OpenAPI schema hides are included. Newer FastAPIs keep an included router whole."""
    for route in router.routes:
        if included := getattr(route, "original_router", None):
            yield from routes(included)
        for method in set(getattr(route, "methods", None) or ()) - {"HEAD"}:
            yield f"{method} {route.path}"


def commands(parser, name="slotpaint", inherited=frozenset({"-h", "--help"})):
    """Each command and subcommand, with the flags that it adds to its parent's."""
    flags = {flag for action in parser._actions for flag in action.option_strings}
    yield name, flags - inherited
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, subparser in action.choices.items():
                yield from commands(subparser, f"{name} {word}", flags)


def mentions(text, words):
    return re.search(rf"(?<![\w-]){re.escape(words)}(?![\w-])", text) is not None


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return create_app(tmp_path_factory.mktemp("manual"), "cpu")


def test_the_api_page_has_every_route_and_no_other(app):
    served = set(routes(app)) - UNUSED_ROUTES
    in_schema = {f"{method.upper()} {path}" for path, methods in app.openapi()["paths"].items() for method in methods}
    assert served > in_schema | {"GET /", "GET /vote"}

    documented = set(re.findall(r"`((?:GET|POST|PUT|PATCH|DELETE) /[^`\s]*)`", prose(ROOT / "docs" / "api.md")))
    assert documented == served


@pytest.mark.parametrize(("command", "flags"), [pytest.param(*each, id=each[0]) for each in commands(build_parser())])
def test_every_flag_is_on_a_page_that_names_its_command(command, flags):
    pages = [text for page in DOCS if mentions(text := page.read_text("utf-8"), command)]
    assert pages
    assert [flag for flag in sorted(flags) if not any(mentions(text, flag) for text in pages)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {path for path, _ in links(ROOT / "README.md")}
    assert [page.name for page in DOCS if page.resolve() not in linked] == []


def test_the_reference_describes_the_fields_that_the_manual_leaves_to_it(app):
    schemas = app.openapi()["components"]["schemas"]
    described = {
        f"{name}.{field}"
        for name, schema in schemas.items()
        for field, details in schema.get("properties", {}).items()
        if details.get("description") or f"`{field}`" in schema.get("description", "")
    }
    assert {f"Placement.{field}" for field in schemas["Placement"]["properties"]} <= described
    replies = {"ModelInfo.revision", "Models.shared", "SlotInfo.carries", "JobInfo.usable", "Parts.lost_heads"}
    assert replies | {"ReferenceBody.fit", "SelectorBody.include"} <= described


def test_every_picture_is_shown():
    shown = {path for page in PAGES for path, _ in links(page)}
    assert [path.name for path in (ROOT / "docs" / "images").iterdir() if path.resolve() not in shown] == []
