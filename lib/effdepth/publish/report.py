"""A static HTML report of executed notebooks. Formulas become MathML, so a page needs no script or network."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import nbformat
from jinja2 import Environment, PackageLoader
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from effdepth.claims.answers import SETTLED, answers, tally
from effdepth.errors import EffdepthError
from effdepth.experiments.catalogue import NOTEBOOKS, Notebook
from effdepth.experiments.profiles import Profile
from effdepth.files import Folders, executed_folder, figures_folder, write_atomically
from effdepth.notebook.markup import relink
from effdepth.notebook.scraps import Executed
from effdepth.notebook.summary import all_verdicts, answer_table
from effdepth.publish.runner import execute
from effdepth.publish.verify import result_root


def _formula(tex: str, options: dict[str, Any]) -> str:
    return convert(tex, display="block" if options["display_mode"] else "inline")


_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").use(dollarmath_plugin, renderer=_formula)
_MARKDOWN.use(anchors_plugin, max_level=3, permalink=True, permalinkSymbol="#")
_FILE = re.compile(r"\(\.\./\.\./\.\./figures/[^/]+/(\w+\.(?:pdf|csv))\)")  # as `captioned` links to it


def _label_cells(tokens: Sequence[Token]) -> None:
    """On a narrow screen a row is a list, in which each cell needs its column's heading."""
    headings: list[str] = []
    column = 0
    for token, following in pairwise(tokens):
        if token.type == "table_open":
            headings = []
        elif token.type == "th_open":
            headings.append("".join(part.content for part in following.children or ()))
        elif token.type == "td_open":
            token.attrSet("data-heading", headings[column])
            column = (column + 1) % len(headings)


def _prose(text: str, pages: set[str]) -> Markup:
    """Raw HTML is never passed on. A link to a notebook goes to its page, or is dropped if it has none."""
    text = _FILE.sub(r"(files/\1)", relink(text, pages, "html")).replace("<span>$</span>", r"\$")
    _label_cells(tokens := _MARKDOWN.parse(text))
    html = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    return Markup(html.replace("<table>", '<div class="wide"><table>').replace("</table>", "</table></div>"))


def _blocks(path: Path, pages: set[str]) -> list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = []
    for cell in nbformat.read(path, as_version=4).cells:
        tags = cell.metadata.get("tags", ())
        if cell.cell_type == "markdown":
            blocks.append({"prose": _prose(cell.source, pages)})
        elif "parameters" not in tags:
            label = "parameters" if "injected-parameters" in tags else "code"
            code = Markup(highlight(cell.source, PythonLexer(), HtmlFormatter()))
            blocks.append({"label": label, "code": code, "is_open": "derivation" in tags})
        for output in cell.get("outputs", ()):
            data = output.get("data", {"text/plain": output.get("text")})
            if "image/png" in data:
                blocks.append({"png": data["image/png"], "alt": output.metadata.get("image/png", {}).get("alt", "")})
            elif "text/markdown" in data:
                blocks.append({"prose": _prose(data["text/markdown"], pages)})
            elif data.get("text/plain"):
                blocks.append({"text": data["text/plain"]})
    return blocks


def _opening(executed: Mapping[Notebook, Path], pages: set[str]) -> Markup:
    verdicts = all_verdicts(Executed.read(path) for notebook, path in executed.items() if notebook.experiment)
    if verdicts.empty:
        return _prose("This profile gives no answers to the paper's claims. The `cpu` and `paper` profiles do.", pages)
    found = answers(verdicts)
    return _prose(f"## The answers\n\n**{tally(found)}**\n\n{answer_table(found)}\n\n{SETTLED}", pages)


def _with_fresh_summaries(executed: dict[Notebook, Path], profile: Profile, folders: Folders) -> dict[Notebook, Path]:
    """Summaries that are of other results than those in the report are executed again, into `folders.out`."""
    results = {each: path for each, path in executed.items() if each.experiment}
    digests = {each.id: Executed.read(path).about["digest"] for each, path in results.items()}
    stale = [
        each for each, path in executed.items() if each.is_summary and Executed.read(path).about["sources"] != digests
    ]
    for path in results.values() if stale else ():
        write_atomically(executed_folder(folders.out, profile.name) / path.name, path.read_bytes())
        for file in figures_folder(path.parents[3], profile.name).glob("*"):
            if file.name in _FILE.findall(path.read_text(encoding="utf-8")):
                write_atomically(figures_folder(folders.out, profile.name) / file.name, file.read_bytes())
    return executed | {each: execute(each, {}, profile, folders) for each in stale}


def write_report(profile: Profile, folders: Folders) -> Path:
    """A page for each executed notebook, the user's own or else the package's. Returns the path of the index."""
    roots = {each: result_root(each, profile, folders) for each in NOTEBOOKS.values()}
    executed = {each: executed_folder(root, profile.name) / each.source.name for each, root in roots.items() if root}
    if not executed:
        raise EffdepthError(f"No notebook of the profile {profile.name} is executed yet. `effdepth run` executes them.")
    with tempfile.TemporaryDirectory(prefix="effdepth-") as scratch:
        executed = _with_fresh_summaries(executed, profile, replace(folders, out=Path(scratch)))
        return _write_pages(executed, profile.name, folders.out / "report" / profile.name)


def _write_pages(executed: Mapping[Notebook, Path], profile: str, folder: Path) -> Path:
    template = Environment(loader=PackageLoader("effdepth.publish", "."), autoescape=True).get_template("report.html")
    shared = {"profile": profile, "highlighting": Markup(HtmlFormatter().get_style_defs(".highlight"))}
    pages, order = {notebook.name for notebook in executed}, sorted(executed, key=lambda each: not each.is_summary)
    for before, notebook, after in zip([None, *order], order, [*order[1:], None], strict=False):
        path = executed[notebook]
        own = {"title": notebook.title, "blocks": _blocks(path, pages), "show_code": notebook.id == "tutorial"}
        page = template.render(shared | own, before=before, after=after)
        write_atomically(folder / f"{notebook.name}.html", page.encode())
        for name in set(_FILE.findall(path.read_text(encoding="utf-8"))):
            if (file := figures_folder(path.parents[3], profile) / name).exists():
                write_atomically(folder / "files" / name, file.read_bytes())
    page = template.render(shared, title="Answers", index=order, opening=_opening(executed, pages), after=order[0])
    write_atomically(folder / "index.html", page.encode())
    return folder / "index.html"
