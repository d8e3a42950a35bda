"""What Sphinx lacks here: formulas as MathML, a page of runs for each notebook, and links to runs and words."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nh3
from docutils import nodes
from latex2mathml.converter import convert
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.docutils import new_document
from sphinx.writers.html5 import HTML5Translator

# Each links to its heading in the glossary, once in a paragraph or a cell.
_WORDS = ["stand-in", "shortened", "undecided", "dead", "witness", "NCC", "CDNV", "effective depth", "hold-out limit"]
_WORDS += ["probe point"]
_LINKED = re.compile(rf"\b([0-9a-f]{{20}}|{'|'.join(_WORDS)})(?:e?s)?\b", re.IGNORECASE)
_MATHML = {"math", "menclose", "mfrac", "mi", "mn", "mo", "mover", "mpadded", "mphantom", "mroot", "mrow", "mspace"}
_MATHML |= {"msqrt", "mstyle", "msub", "msubsup", "msup", "mtable", "mtd", "mtext", "mtr", "munder", "munderover"}
_MATHML_ATTRIBUTES = {"accent", "columnalign", "display", "displaystyle", "fence", "form", "lspace", "mathvariant"}
_MATHML_ATTRIBUTES |= {"linethickness", "maxsize", "minsize", "movablelimits", "rspace", "stretchy", "width"}


def _formula(writer: HTML5Translator, node: nodes.Element) -> None:
    try:
        mathml = convert(node.astext(), display="block" if isinstance(node, nodes.math_block) else "inline")
        writer.body.append(nh3.clean(mathml, tags=_MATHML, attributes={"*": _MATHML_ATTRIBUTES}))
    except Exception:  # malformed TeX raises any of many kinds
        writer.body.append(f"<code>{html.escape(node.astext())}</code>")
    raise nodes.SkipNode


def _without_local_links(app: Sphinx, tree: nodes.document) -> None:
    """Sphinx copies each file that a page links to. Only those that were put among the site's sources may go."""
    for link in list(tree.findall(addnodes.download_reference)):
        target = Path(app.env.relfn2path(link["reftarget"], app.env.docname)[1]).resolve()
        if not target.is_relative_to(app.srcdir.resolve()):
            link.replace_self(link.children)


def _link(app: Sphinx, tree: nodes.document, page: str) -> None:
    runs = app.config.runs
    homes = {run["key"]: name for name in (*runs, page) for run in runs.get(name, ())}  # its own page comes last
    for paragraph in list(tree.findall(nodes.paragraph)):
        unexplained = {word.lower() for word in _WORDS} if page != "docs/glossary" else set()
        for text in list(paragraph.findall(nodes.Text)):
            if isinstance(text.parent, nodes.paragraph | nodes.emphasis | nodes.strong | nodes.literal):
                text.parent.replace(text, list(_with_links(app, str(text), page, homes, unexplained)))


def _with_links(app: Sphinx, text: str, page: str, homes: dict[str, str], words: set[str]) -> Iterator[nodes.Node]:
    done = 0
    for match in _LINKED.finditer(text):
        if (name := match[1].lower()) in homes or name in words:
            target, kind = (f"runs/{homes[name]}", "key") if name in homes else ("docs/glossary", "word")
            address = f"{app.builder.get_relative_uri(page, target)}#{name.replace(' ', '-')}"
            yield nodes.Text(text[done : match.start()])
            yield nodes.reference("", match[0], refuri=address, internal=True, classes=[kind])
            words.discard(name)
            done = match.end()
    yield nodes.Text(text[done:])


def _pages_of_runs(app: Sphinx) -> Iterator[tuple[str, dict[str, Any], str]]:
    for name, runs in app.config.runs.items():
        context = {"title": "Runs", "of": name, "heading": app.env.titles[name].astext(), "runs": runs}
        yield f"runs/{name}", context, "runs.html"
        page, title = f"runs/{name}", f"Runs of {context['heading']}"
        app.env.all_docs[page], app.env.titles[page] = 0, nodes.title(text=title)  # Sphinx indexes only pages it knows
        indexer = app.builder.indexer  # type: ignore[attr-defined]
        indexer.feed(page, "", title, new_document(name))
        # Each key is a heading, and no word of the page, or a search for it would find the whole list first.
        indexer._all_titles[page] = [(run["key"], run["key"]) for run in runs]


def setup(app: Sphinx) -> None:
    app.add_config_value("runs", {}, "")  # not in `html_context`, all of which Sphinx turns into text for each page
    app.add_html_math_renderer("mathml", (_formula, None), (_formula, None))
    app.connect("doctree-read", _without_local_links, priority=100)  # before the files are collected
    app.connect("doctree-resolved", _link)
    app.connect("html-collect-pages", _pages_of_runs)
