"""A static HTML report of executed notebooks. Formulas become MathML, so a page needs no script or network."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
from jinja2 import Environment, PackageLoader
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from effdepth.catalogue import Notebook
from effdepth.files import write_atomically
from effdepth.presentation.markup import relink


def _formula(tex: str, options: dict[str, Any]) -> str:
    return convert(tex, display="block" if options["display_mode"] else "inline")


_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").use(dollarmath_plugin, renderer=_formula)


def _prose(text: str, pages: set[str]) -> Markup:
    """Raw HTML is never passed on. A link to a notebook goes to its page, or is dropped if it has none."""
    html = _MARKDOWN.render(relink(text, pages, "html").replace("<span>$</span>", r"\$"))
    return Markup(html.replace("<table>", '<div class="wide"><table>').replace("</table>", "</table></div>"))


def _blocks(path: Path, pages: set[str]) -> list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = []
    for cell in nbformat.read(path, as_version=4).cells:
        if cell.cell_type == "markdown":
            blocks.append({"prose": _prose(cell.source, pages)})
        elif "parameters" not in cell.metadata.get("tags", ()):
            label = "parameters" if "injected-parameters" in cell.metadata.get("tags", ()) else "code"
            blocks.append({"label": label, "code": Markup(highlight(cell.source, PythonLexer(), HtmlFormatter()))})
        for output in cell.get("outputs", ()):
            data = output.get("data", {"text/plain": output.get("text")})
            if "image/png" in data:
                blocks.append({"png": data["image/png"]})
            elif "text/markdown" in data:
                blocks.append({"prose": _prose(data["text/markdown"], pages)})
            elif data.get("text/plain"):
                blocks.append({"text": data["text/plain"]})
    return blocks


def write_report(executed: Mapping[Notebook, Path], profile: str, folder: Path) -> Path:
    """A page for each notebook, and an index, whose path is returned."""
    template = Environment(loader=PackageLoader("effdepth.notebook", "."), autoescape=True).get_template("report.html")
    shared = {"profile": profile, "highlighting": Markup(HtmlFormatter().get_style_defs(".highlight"))}
    pages = {notebook.name for notebook in executed}
    for notebook, path in executed.items():
        page = template.render(
            shared, title=notebook.title, blocks=_blocks(path, pages), show_code=notebook.id == "tutorial"
        )
        write_atomically(folder / f"{notebook.name}.html", page.encode())
    index = sorted(executed, key=lambda notebook: not notebook.is_summary)
    write_atomically(folder / "index.html", template.render(shared, title="Index", index=index).encode())
    return folder / "index.html"
