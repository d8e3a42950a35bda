"""Tables as Markdown, CSV and LaTeX. Whatever a user typed stays text in each of them."""

import html
import re
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import quote

import pandas as pd
from tabulate import tabulate

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}
_LATEX |= {"ε": r"$\epsilon$", "δ": r"$\delta$", "α": r"$\alpha$", "²": "$^2$", "₀": "$_0$", "₁": "$_1$", "₂": "$_2$"}
_LATEX |= {
    "×": r"$\times$",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "∞": r"$\infty$",
    "⌊": r"$\lfloor$",
    "⌋": r"$\rfloor$",
}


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
    if pd.isna(value):
        return missing
    if isinstance(value, float):
        steady = float(f"{value:.10g}")  # so that the order of a sum can't tip the last digit shown
        return f"{steady:.2e}" if abs(value) >= 1e4 else f"{steady:.4g}"
    return ("yes" if value else "no") if pd.api.types.is_bool(value) else str(value)


def _rows(table: pd.DataFrame, missing: str = "") -> list[list[str]]:
    body = ([as_text(value, missing) for value in row] for row in table.itertuples(False))
    return [[str(name).replace("_", " ") for name in table.columns], *body]


def _is_numeric(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_any_real_numeric_dtype(kind) for kind in table.dtypes]


def to_markdown(table: pd.DataFrame, missing: str = "") -> str:
    """It isn't padded, since notebooks hold each table several times."""
    header = [escape(name) for name in _rows(table[:0])[0]]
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


def to_latex(table: pd.DataFrame) -> str:
    """A tabular that needs the booktabs package."""
    header, *body = (" & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in _rows(table))
    columns = "".join("r" if numeric else "l" for numeric in _is_numeric(table))
    lines = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def to_terminal(table: pd.DataFrame) -> str:
    header, (_, *body) = [str(name) for name in table.columns], _rows(table)
    sides = ["right" if numeric else "left" for numeric in _is_numeric(table)]
    return tabulate(body, header, "plain", disable_numparse=True, colalign=sides if body else None)
