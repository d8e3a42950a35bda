"""The site's sources: executed notebooks and Markdown, in the form in which MyST shows them as Jupyter does."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

import nh3
from myst_parser.mdit_to_docutils.base import default_slugify
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from effdepth.notebook.markup import relink

FILE = re.compile(r"\[(?:PDF|CSV)\]\(\.\./\.\./\.\./figures/[^/]+/([^/()]+)\)")  # as `captioned` links to it
# MyST runs a fence that names a directive, as ```{include} does. Its brace may also be written as an entity or escaped.
_DIRECTIVE = re.compile(r"(```|~~~)(?=[^\S\n]*[{&\\])")
_ONLY_CODE = re.compile(r"```python\n((?:(?!```).)*)```", re.DOTALL)  # as `judge` shows a shared rule
_OF_A_RULE = {"code_prompt_show": "Show the rule's code"}


def as_myst(markdown: str, present: Collection[str]) -> str:
    """Only the notebooks and files that are `present` keep their links. MyST names headings otherwise than Jupyter."""
    text = relink(markdown, present).replace("<span>$</span>", r"\$")
    text = FILE.sub(lambda link: f"{link[0][:5]}(files/{link[1]})" if link[1] in present else "", text)
    text = re.sub(r"(\]\([\w./]+\.ipynb#)([\w%.~-]+)", lambda link: link[1] + default_slugify(unquote(link[2])), text)
    return _DIRECTIVE.sub(r"\1text ", text)


def _inert(data: Mapping[str, Any]) -> dict[str, str]:
    """Of an output's forms, those that can run nothing and fetch nothing."""
    kept = {kind: data[kind] for kind in ("image/png", "text/plain") if kind in data}
    if "text/html" in data:
        kept["text/html"] = nh3.clean(
            data["text/html"], tags=nh3.ALLOWED_TAGS - {"img"}, allowed_classes={"table": {"dataframe"}}
        )
    return kept


def _cells(cell: NotebookNode, is_open: bool) -> Iterator[NotebookNode]:
    """Each output becomes a cell, so that its headings are the page's, and each picture has its own alt text."""
    tags = set(cell.metadata.get("tags", ()))
    if not tags & {"parameters", "front"}:
        prompt = {"code_prompt_show": "Show the parameters"} if "injected-parameters" in tags else {}
        prompt = _OF_A_RULE if "rule" in tags else prompt
        folding = [] if is_open or "derivation" in tags else ["hide-input"]
        yield new_code_cell(cell.source, metadata={"tags": folding, "mystnb": prompt})
    for output in cell.outputs:
        data = output.get("data", {"text/plain": ""})
        if code := _ONLY_CODE.fullmatch(data.get("text/markdown", "")):
            yield new_code_cell(code[1], metadata={"tags": ["hide-input"], "mystnb": _OF_A_RULE})
        elif "text/markdown" in data:
            yield new_markdown_cell(data["text/markdown"])
        elif "text/plain" in data:  # a glued frame has none
            alt = output.get("metadata", {}).get("image/png", {}).get("alt", "A picture drawn by the code above.")
            alt = cell.metadata.get("mystnb", {}).get("image", {}).get("alt", alt)
            look = {"tags": ["remove-input"], "mystnb": {"image": {"alt": str(alt)}}}
            shown = new_output("display_data", _inert(data)) if "data" in output else output
            yield new_code_cell("...", outputs=[shown], metadata=look)  # MyST skips a cell without any code


def _joined(cells: Iterable[NotebookNode]) -> list[NotebookNode]:
    """Folded code that directly follows other code under the same prompt shares its fold."""
    joined: list[NotebookNode] = []
    for cell in cells:
        if joined and "hide-input" in cell.metadata.get("tags", ()) and cell.metadata == joined[-1].metadata:
            joined[-1].source += f"\n\n{cell.source}"
        else:
            joined.append(cell)
    return joined


def as_page(executed: NotebookNode, title: str, present: Collection[str], is_open: bool) -> NotebookNode:
    cells = [] if executed.cells[0].source.startswith("# ") else [new_markdown_cell(f"# {title}")]
    for cell in executed.cells:
        cells += _cells(cell, is_open) if cell.cell_type == "code" else [new_markdown_cell(cell.source)]
    for cell in cells:
        cell.source = as_myst(cell.source, present) if cell.cell_type == "markdown" else cell.source
    return new_notebook(cells=_joined(cells), metadata={"language_info": {"name": "python"}})
