"""A user's text stays text."""

import re

import pandas as pd
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from effdepth.notebook import markup
from effdepth.notebook.cells import for_reading

TABLE = pd.DataFrame({"name": ["=1+1 | <b>$x_1$</b> [a](b) 5% \\input"], "δ²": [-0.5]})


def test_markdown():
    html = MarkdownIt().enable("table").render(markup.to_markdown(TABLE))
    assert BeautifulSoup(html, "html.parser").td.text == TABLE["name"][0]


def test_a_link_names_a_heading_as_jupyter_does():
    link = markup.Link("[1]", "a", "MNIST, p = 0.1 (x)")
    assert str(link) == r"[\[1\]](a.ipynb#MNIST%2C-p-%3D-0.1-%28x%29)"


def test_links_to_absent_notebooks_become_text():
    assert markup.relink(r"[One](a.ipynb#x), [\[$x$\]](b.ipynb#y)", ["a"]) == r"[One](a.ipynb#x), \[$x$\]"


def test_csv_holds_no_formula_and_keeps_its_numbers():
    assert markup.to_csv(TABLE).splitlines()[1] == "'=1+1 | <b>$x_1$</b> [a](b) 5% \\input,-0.5"


def test_latex():
    latex = markup.to_latex(TABLE)
    assert r"name & $\delta$$^2$ \\" in latex
    assert r"\$x\_1\$" in latex
    assert r"5\% \textbackslash{}input\end{tabular} & -0.5 \\" in latex


def test_a_long_latex_table_comes_in_parts_and_loses_no_row():
    table = pd.DataFrame({"row": range(50), "text": "a text so long that it takes two lines"})
    parts = markup.to_latex(table).split("\\medskip")
    assert [part.count("two lines") for part in parts] == [20, 20, 10]
    assert all(r"row & text \\" in part for part in parts)
    assert re.findall(r"^(\d+) &", "".join(parts), re.MULTILINE) == [str(row) for row in range(50)]


def test_readers_see_plain_names_with_p_first_and_files_keep_the_frames():
    table = pd.DataFrame({"dataset": ["mnist"], "guess": 0.1, "delta2": 0, "holdout_limit": 1})
    assert markup.to_markdown(table).splitlines()[::2] == [
        "| p | data | δ² | hold-out limit |",
        "| 0.1 | MNIST | 0 | 1 |",
    ]
    assert markup.to_csv(table) == "dataset,guess,delta2,holdout_limit\nmnist,0.1,0,1\n"


def test_a_cell_says_where_its_network_never_separates_and_which_network_was_measured():
    counts = {"never_separate": [0, 5, 2, None], "trials": [5, 5, 5, None]}
    table = pd.DataFrame(counts, dtype="Int64").assign(dataset=["mnist", "cifar10", "cifar10", "mine"], network="N")
    table = table.assign(
        measured_on=["M", "N", "N", None], setting="S", guess=0.1, protocol=None, bound=[1.1] * 3 + [None]
    )
    shown = for_reading(table.assign(printed=0.1, grade="paper"), "here")
    assert shown["network"].tolist() == [
        "MNIST, N, as M",
        "CIFAR-10, N (never separates)",
        "CIFAR-10, N (never separates in 2 trials)",
        "mine, N",
    ]
    assert [each.heading for each in shown["bound"][:3]] == ["S, p = 0.1", "Trials without a clean depth", "S, p = 0.1"]
