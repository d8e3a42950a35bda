"""A user's text stays text."""

import pandas as pd

from effdepth.notebook import markup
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
