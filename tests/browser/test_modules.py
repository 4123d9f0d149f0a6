"""The layout of the editor's modules. These tests need no browser."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "static/js"
ENTRY_POINTS = ["main.js", "vote.js"]
# A module may import from its own folder, and from those before it.
FOLDERS = ["api", "state", "ui", "canvas", "library", "learning", "."]
IMPORT = re.compile(r'^(?:import|export)\b(?:[^;"]*\bfrom)? "(\.[^"]+)";', re.MULTILINE)

SOURCES = {path.relative_to(SCRIPTS): path.read_text("utf-8") for path in SCRIPTS.rglob("*.js")}
IMPORTS = {
    module: {(SCRIPTS / module.parent / target).resolve().relative_to(SCRIPTS) for target in IMPORT.findall(source)}
    for module, source in SOURCES.items()
}


def test_every_module_is_reachable_from_an_entry_point():
    reached = set(map(Path, ENTRY_POINTS))
    while new := {target for module in reached for target in IMPORTS[module]} - reached:
        reached |= new
    assert reached == set(SOURCES)


def test_imports_run_one_way():
    def rank(module):
        return FOLDERS.index(str(module.parent))

    assert sorted(str(module) for module in SOURCES if not module.parent.name) == ENTRY_POINTS
    assert [(module, target) for module in IMPORTS for target in IMPORTS[module] if rank(target) > rank(module)] == []
    # Raises if there is a cycle.
    TopologicalSorter(IMPORTS).prepare()


def test_the_api_and_the_state_do_not_touch_the_page():
    page = re.compile(r"\b(document|window|location|navigator)\.\w")
    below_the_page = [module for module in SOURCES if module.parent.name in ("api", "state")]
    assert [module for module in below_the_page if page.search(SOURCES[module])] == []
