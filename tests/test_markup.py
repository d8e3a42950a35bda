"""A user's text stays text, and the printed numbers are recomputed rightly."""

import pandas as pd
import pytest
from effdepth.presentation import markup, printed

from effdepth.publish.report import _prose

TABLE = pd.DataFrame({"name": ["=1+1 | <b>$x_1$</b> [a](b) 5% \\input"], "δ²": [-0.5]})


def test_markdown_and_html():
    html = _prose(markup.to_markdown(TABLE), set())
    assert ">=1+1 | &lt;b&gt;$x_1$&lt;/b&gt; [a](b) 5% \\input</td>" in html
    assert "<math" not in html


def test_links_to_absent_notebooks_become_text():
    assert markup.relink("[One](a.ipynb), [$x$](b.ipynb)", ["a"], "html") == "[One](a.html), $x$"


def test_csv_holds_no_formula_and_keeps_its_numbers():
    assert markup.to_csv(TABLE).splitlines()[1] == "'=1+1 | <b>$x_1$</b> [a](b) 5% \\input,-0.5"


def test_latex():
    latex = markup.to_latex(TABLE)
    assert r"name & $\delta$$^2$ \\" in latex
    assert r"\$x\_1\$" in latex
    assert r"5\% \textbackslash{}input & -0.5 \\" in latex


def test_what_the_printed_numbers_show():
    assert printed.norm_growth() == "Of the 15 printed series, 5 don't rise at every step."
    assert printed.inconsistencies() == (
        "For CIFAR-10, CONVRES-10-50 at p = 0.1, the printed bound implies 4.5 of 15 trials. "
        "CIFAR-10, CONV-16-100 has test error 0.2659 in Table 1 and 0.2676 in Table 2."
    )
    assert printed.bounds_completed()["and the sampling term"][2] == pytest.approx(0.80736, abs=1e-5)
    assert "α = 1, α = 4 and p = 0.5 lie outside" in printed.omitted_terms()
