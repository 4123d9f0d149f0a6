"""A model's card as HTML. An imported model brings its own card, so none of its text is trusted."""

from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore

LINKED = ("http://", "https://", "mailto:")
CACHE_SIZE = 64


def _tamed(state: StateCore) -> None:
    """Drop the styles that align a table's columns, and keep only the text of images and of links to anywhere else."""
    for block in state.tokens:
        block.attrs.pop("style", None)
        is_linked = False
        for token in block.children or ():
            if token.type == "link_open":
                is_linked = str(token.attrs["href"]).lower().startswith(LINKED)
                token.attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
            if token.type == "image" or (token.type in ("link_open", "link_close") and not is_linked):
                token.type = "text"


@lru_cache(CACHE_SIZE)
def card_html(card: str) -> str:
    """Render Markdown with its raw HTML escaped, so that a page can show the result as it is."""
    markdown = MarkdownIt("js-default", {"html": False})
    markdown.core.ruler.push("tame", _tamed)
    return str(markdown.render(card))
