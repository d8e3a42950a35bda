"""The site's sources: executed notebooks and Markdown, in the form in which MyST shows them as Jupyter does."""

import re
from collections.abc import Collection, Iterator
from urllib.parse import unquote

from myst_parser.mdit_to_docutils.base import default_slugify
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from effdepth.notebook.markup import relink

FILE = re.compile(r"\(\.\./\.\./\.\./figures/[^/]+/(\w+\.(?:pdf|csv))\)")  # as `captioned` links to it
_IN_SIGHT = {"derivation", "rule"}


def as_myst(markdown: str, pages: Collection[str]) -> str:
    """A link to a notebook that isn't among `pages` becomes text. MyST names a heading otherwise than Jupyter."""
    text = FILE.sub(r"(files/\1)", relink(markdown, pages)).replace("<span>$</span>", r"\$")
    return re.sub(r"(\]\([\w./]+\.ipynb#)([\w%.~-]+)", lambda link: link[1] + default_slugify(unquote(link[2])), text)


def _cells(cell: NotebookNode, is_open: bool) -> Iterator[NotebookNode]:
    """Each output becomes a cell, so that its headings are the page's, and each picture has its own alt text."""
    tags = set(cell.metadata.get("tags", ()))
    if not tags & {"parameters", "front"}:
        prompt = {"code_prompt_show": "Show the parameters"} if "injected-parameters" in tags else {}
        folding = [] if is_open or tags & _IN_SIGHT else ["hide-input"]
        yield new_code_cell(cell.source, metadata={"tags": folding, "mystnb": prompt})
    for output in cell.outputs:
        data = output.get("data", {"text/plain": ""})
        if "text/markdown" in data:
            yield new_markdown_cell(data["text/markdown"])
        elif "text/plain" in data:  # a glued frame has none
            alt = output.get("metadata", {}).get("image/png", {}).get("alt", "A picture drawn by the code above.")
            look = {"tags": ["remove-input"], "mystnb": cell.metadata.get("mystnb", {"image": {"alt": alt}})}
            yield new_code_cell("...", outputs=[output], metadata=look)  # MyST skips a cell without any code


def as_page(executed: NotebookNode, title: str, pages: Collection[str], is_open: bool) -> NotebookNode:
    cells = [] if executed.cells[0].source.startswith("# ") else [new_markdown_cell(f"# {title}")]
    for cell in executed.cells:
        cells += _cells(cell, is_open) if cell.cell_type == "code" else [new_markdown_cell(cell.source)]
    for cell in cells:
        cell.source = as_myst(cell.source, pages) if cell.cell_type == "markdown" else cell.source
    return new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
