"""The names that the user's manual shows are the ones that programs rely on, so each of them exists."""

import ast
import inspect
import json
import re
import shlex
from pathlib import Path

import pytest

import slotpaint
from slotpaint.cli import build_parser
from slotpaint.server.app import create_app

ROOT = Path(__file__).parents[2]
FOR_DEVELOPERS = "architecture.md"
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if page.name != FOR_DEVELOPERS]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


@each_page
def test_each_python_example_calls_what_exists_with_arguments_that_it_takes(page, studio):
    known = {"slotpaint": slotpaint}

    def named(node):
        if isinstance(node, ast.Attribute) and (owner := named(node.value)) is not None:
            return getattr(owner, node.attr)
        return known.get(node.id) if isinstance(node, ast.Name) else None

    nodes = list(ast.walk(ast.parse("\n".join(blocks(page, "python")))))
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module == "slotpaint":
            known |= {alias.name: getattr(slotpaint, alias.name) for alias in node.names}
        elif isinstance(node, ast.Assign) and ast.unparse(node.value).startswith("slotpaint.load("):
            known[ast.unparse(node.targets[0])] = studio
    for node in nodes:
        if isinstance(node, ast.Call) and (function := named(node.func)):
            inspect.signature(function).bind(*node.args, **{keyword.arg: None for keyword in node.keywords})


def test_each_python_name_in_the_prose_exists():
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    assert set(re.findall(r"`slotpaint\.(?!png`)([A-Za-z]\w*)[`(]", text)) <= {*slotpaint.__all__}
    [methods] = re.findall(r"A `Studio` has the methods ([^.]*)", text)
    assert set(re.findall(r"`(\w+)`", methods)) <= {*dir(slotpaint.Studio)}


@each_page
def test_each_example_of_a_command_parses(page):
    script = "\n".join(blocks(page, "sh")).replace("\\\n", " ")
    for words in re.findall(r"^(?:\S*/)?slotpaint ([^|&>\n]*)", script, re.M):
        build_parser().parse_args(shlex.split(words, comments=True))


def test_each_field_in_the_tables_of_the_api_is_in_its_schema(tmp_path):
    in_schema = set(re.findall(r'"(\w+)"', json.dumps(create_app(tmp_path, "cpu").openapi())))
    tables = re.findall(r"^\| Field \|.*\n((?:\|.*\n)+)", (ROOT / "docs" / "api.md").read_text("utf-8"), re.M)
    first_cells = " ".join(row.split("|")[1] for table in tables for row in table.splitlines())
    shown = set(re.findall(r"`(\w+)`", first_cells))
    assert shown and shown - in_schema == set()
