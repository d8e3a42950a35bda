"""Tables as Markdown, CSV and LaTeX. Whatever a user typed stays text in each of them."""

import html
import re
import textwrap
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from urllib.parse import quote

import pandas as pd
from tabulate import tabulate

from effdepth.data.named import title_of

# What readers see in place of a frame's own names. CSV files and scraps keep those.
_HEADINGS = {"guess": "p", "alpha": "α", "delta2": "δ²", "epsilon": "ε", "dataset": "data", "F0": "F₀"}
_HEADINGS |= {"holdout": "hold-out", "warmup": "warm-up", "ncc": "NCC", "cdnv": "CDNV"}
_HEADINGS |= {"l1_inf": "L1,∞", "l3_1_5": "L3,1.5", "frobenius": "Frobenius"}
_HEADINGS |= {"spec_l1": "Spec L₁", "spec_fro": "Spec Frob"}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}
_IN_MATHS = {"ε": r"\epsilon", "δ": r"\delta", "α": r"\alpha", "²": "^2", "₀": "_0", "₁": "_1", "₂": "_2", "−": "-"}
_IN_MATHS |= {"×": r"\times", "≤": r"\le", "≥": r"\ge", "∞": r"\infty", "⌊": r"\lfloor", "⌋": r"\rfloor"}
_LATEX |= {character: f"${command}$" for character, command in _IN_MATHS.items()}
_CELL_WIDTH = 24  # characters, in LaTeX
_LINES_ON_A_PAGE = 40  # of a table's body, which leaves room for its headings in an article of 10 or 11 points


def escape(text: str) -> str:
    """Plain text, as Markdown that shows just that text."""
    text = re.sub(r"([\\`*_\[\]|~#])", r"\\\1", html.escape(" ".join(text.split()), quote=False))
    return text.replace("$", "<span>$</span>")  # a span keeps MathJax from pairing two of them


@dataclass(frozen=True)
class Link:
    """A link to a notebook, or to a heading in it. It may be a cell of a table's view."""

    text: str
    notebook: str
    heading: str = ""

    def __str__(self) -> str:
        place = quote("-".join(self.heading.split()), safe="")  # as Jupyter names a heading
        return f"[{escape(self.text)}]({self.notebook}.ipynb{'#' * bool(place)}{place})"


def relink(markdown: str, present: Collection[str]) -> str:
    """A link to a notebook that isn't `present` becomes plain text."""
    pattern = r"(?<!\\)\[((?:[^][\\]|\\.)+)\]\(([\w./]+)\.ipynb[^)]*\)"
    return re.sub(pattern, lambda link: link[0] if link[2] in present else link[1], markdown)


def as_text(value: object, missing: str = "") -> str:
    if isinstance(value, Link):
        return value.text
    if pd.isna(value):
        return missing
    if isinstance(value, float):
        steady = float(f"{value:.10g}")  # so that the order of a sum can't tip the last digit shown
        return f"{steady:.2e}" if abs(value) >= 1e4 else f"{steady:.4g}"
    return ("yes" if value else "no") if pd.api.types.is_bool(value) else str(value)


def _rows(table: pd.DataFrame, missing: str = "") -> list[list[str]]:
    return [[as_text(value, missing) for value in row] for row in table.itertuples(False)]


def heading(name: object) -> str:
    """What readers see in place of a column's name."""
    return _HEADINGS.get(str(name)) or " ".join(_HEADINGS.get(word, word) for word in str(name).split("_"))


def _for_readers(table: pd.DataFrame) -> pd.DataFrame:
    """Plain headings and names, with p first, where a narrow screen keeps it in sight."""
    table = table.assign(**{"dataset": table["dataset"].map(title_of)} if "dataset" in table else {})
    table = table[sorted(table.columns, key=lambda name: name != "guess")]
    return table.rename(columns=heading)


def _is_numeric(table: pd.DataFrame) -> list[bool]:
    return [
        pd.api.types.is_any_real_numeric_dtype(column)
        or any(isinstance(cell, Link) and cell.heading for cell in column)
        for _, column in table.items()
    ]


def to_markdown(table: pd.DataFrame, missing: str = "") -> str:
    """It isn't padded, since notebooks hold each table several times."""
    table = _for_readers(table)
    header = [escape(name) for name in table.columns]
    rule = ["--:" if numeric else ":--" for numeric in _is_numeric(table)]
    body = (
        [str(cell) if isinstance(cell, Link) else escape(as_text(cell, missing)) for cell in row]
        for row in table.itertuples(False)
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))


def to_csv(table: pd.DataFrame) -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe before it."""
    safe = table.copy()
    for name in table.columns[[not numeric for numeric in _is_numeric(table)]]:
        safe[name] = [f"'{cell}" if re.match(r"[=+@\t\r-]", cell) else cell for cell in map(as_text, table[name])]
    return safe.to_csv(index=False, float_format="%.6g", lineterminator="\n")


def _wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def _latex_cell(text: str, width: int, side: str) -> str:
    lines = _wrap(text, width)
    joined = r" \\ ".join(line.translate(str.maketrans(_LATEX)) for line in lines)
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{joined}\end{{tabular}}" if len(lines) > 1 else joined


def _pages(rows: list[list[str]]) -> list[list[list[str]]]:
    """The rows, in parts that each fit on a page."""
    pages: list[list[list[str]]] = [[]]
    used = 0
    for row in rows:
        height = max(1, *(len(_wrap(cell, _CELL_WIDTH)) for cell in row))
        if used and used + height > _LINES_ON_A_PAGE:
            pages.append([])
            used = 0
        pages[-1].append(row)
        used += height
    return pages


def to_latex(table: pd.DataFrame, missing: str = "") -> str:
    """It needs the packages booktabs and graphicx. Long texts wrap, and a table that is still too wide shrinks.

    LaTeX can't break a box that shrinks, so a long table is written in parts, each with the headings.
    """
    table = _for_readers(table)
    sides = ["r" if numeric else "l" for numeric in _is_numeric(table)]

    def line(cells: Iterable[str], width: int = _CELL_WIDTH) -> str:
        return " & ".join(_latex_cell(cell, width, side) for cell, side in zip(cells, sides, strict=True)) + r" \\"

    opening = r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{\small\tabcolsep=3pt%"
    head = [opening, rf"\begin{{tabular}}{{{''.join(sides)}}}", r"\toprule", line(table.columns, 8), r"\midrule"]
    foot = [r"\bottomrule", "\\end{tabular}}\n"]
    return "\n\\medskip\n".join("\n".join([*head, *map(line, rows), *foot]) for rows in _pages(_rows(table, missing)))


def to_terminal(table: pd.DataFrame) -> str:
    header, body = [str(name) for name in table.columns], _rows(table)
    sides = ["right" if numeric else "left" for numeric in _is_numeric(table)]
    return tabulate(body, header, "plain", disable_numparse=True, colalign=sides if body else None)
