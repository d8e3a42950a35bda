"""The package as a whole: its layers, its wheel, its docs and its committed results."""

import ast
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from helpers import ROOT, command, pairs

import effdepth
from effdepth.experiments.catalogue import NOTEBOOKS, Notebook
from effdepth.experiments.parameters.schema import NAMES
from effdepth.experiments.profiles import Profile
from effdepth.notebook.markup import relink
from effdepth.publish import readme

# A module may import only from its own layer and from earlier ones.
LAYERS = """errors wording files spec maths record checkpoint published data models witnesses training rivals store
archive parameters experiments execution catalogue profiles claims presentation plots recorded notebook cli __main__"""
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
COMMITTED = sorted(ROOT.glob("notebooks/executed/*/*.ipynb"))


def test_imports_point_one_way():
    rank, package = {name: index for index, name in enumerate(LAYERS.split())}, ROOT / "lib" / "effdepth"
    backwards = []
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        own = rank[path.relative_to(package).parts[0].removesuffix(".py")]
        for node in ast.walk(ast.parse(path.read_text())):
            is_ours = isinstance(node, ast.ImportFrom) and node.module.startswith("effdepth.")
            if is_ours and rank[node.module.split(".")[1]] > own:
                backwards.append((path.name, node.module))
    assert backwards == []


def test_published_numbers_reach_no_measurement_and_notebooks_load_no_torch():
    script = "import sys, {}; print(*sys.modules)"
    measuring, drawing = (
        subprocess.run([sys.executable, "-c", script.format(modules)], capture_output=True, text=True).stdout.split()
        for modules in (
            "effdepth.engine.train, effdepth.experiments.profiles",
            "effdepth.plots, effdepth.notebook.summary",
        )
    )
    assert "effdepth.experiments.bound" in set(measuring) & set(drawing)
    assert "effdepth.experiments.published" not in measuring
    assert "torch" not in drawing


def test_the_public_names():
    names = "EffdepthError effective_depth estimate_bound load load_data network norm_bounds plot probe runs"
    assert effdepth.__all__ == names.split()
    assert all(f"effdepth.{name}" in (ROOT / "docs/api.md").read_text() for name in effdepth.__all__)


def test_a_wheel_carries_all_that_a_recorded_figure_needs():
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        wheel.extractall("site")
    environment = os.environ | {"PYTHONPATH": str(Path("site").absolute())}
    (folder := Path("un dossier accentué")).mkdir()
    where = [sys.executable, "-c", "from effdepth.files import BUNDLED; print(BUNDLED)"]
    assert "site/effdepth/bundled" in subprocess.check_output(where, env=environment, text=True)
    assert Path("site/effdepth/data/mnist-sample.npz").exists()
    packed = sorted(Path("site/effdepth/bundled").glob("notebooks/executed/*/*.ipynb"))
    assert [path.name for path in packed] == [path.name for path in COMMITTED]
    finished = command("run", "fig13", "--profile", "cpu", cwd=folder, env=environment)
    assert "Nothing to train" in finished.stdout, finished.stderr
    assert command("verify", "fig13", "--profile", "cpu", cwd=folder, env=environment).returncode == 0
    assert command("report", "--profile", "cpu", cwd=folder, env=environment).returncode == 0


def replaced(text, old, new):
    assert old in text
    return text.replace(old, new)


def test_the_tutorial_with_brief_training(effdepth, monkeypatch):
    Path("tutorial.ipynb").write_text(replaced(NOTEBOOKS["tutorial"].source.read_text(), "count=30", "count=4"))
    monkeypatch.setattr(Notebook, "source", Path("tutorial.ipynb"))
    assert effdepth("run", "tutorial")[0] == 0
    cells = nbformat.read("out/notebooks/executed/quick/tutorial.ipynb", 4).cells
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", ())]
    assert any("image/png" in data for data in shown)
    assert any("with_all_terms" in data.get("text/plain", "") for data in shown)


def test_a_copy_of_the_released_tutorial_still_runs():
    with zipfile.ZipFile(ROOT / "tests/reference/notebooks-0670afa.zip") as archive:
        cells = nbformat.reads(archive.read("notebooks/tutorial.ipynb"), 4).cells
    code, names = "\n".join(cell.source for cell in cells if cell.cell_type == "code"), {}
    # It makes the same calls with less training.
    for old, new in (("range(4)", "range(1)"), (":1024]", ":128]"), ("[1024:", "[-64:")):
        code = replaced(code, old, new)
    exec(replaced(code, '"top-layer"]', f'"top-layer", *{pairs(epochs=4, splits=2, seeds=1, attempts=1)}]'), names)
    assert names["table"]["p"].tolist() == [0.02, 0.1, 0.4]


@pytest.mark.parametrize("path", COMMITTED, ids=lambda path: path.stem)
def test_a_committed_notebook_is_clean_and_has_todays_prose(path):
    cells, source = nbformat.read(path, 4).cells, nbformat.read(ROOT / "notebooks" / path.name, 4).cells
    assert [
        relink(cell.source, ()) for cell in cells if "injected-parameters" not in cell.metadata.get("tags", ())
    ] == [relink(cell.source, ()) for cell in source]
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"]
    assert not re.search(r"[\s\"'(]/\w+/", path.read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_parameter_is_documented():
    text = (ROOT / "docs/parameters.md").read_text()
    assert [name for name in NAMES if f"| `{name}` |" not in text] == []


def test_the_readmes_tables_are_what_the_records_give():
    text = PAGES[0].read_text()
    assert re.findall(r"<!-- generated: (\w+)", text) == ["tally", "answers", "notebooks"]
    assert readme.filled(text) == text, "Run: python docs/fill_readme.py"


def test_an_edited_readme_is_noticed(monkeypatch):
    monkeypatch.setattr(readme, "PATH", Path("README.md"))
    readme.PATH.write_text(PAGES[0].read_text().replace("**fails**", "**holds**", 1))
    assert "disagrees with the records" in readme.problems()[0]


def test_every_notebook_of_the_cpu_profile_is_committed_in_under_25_megabytes():
    wanted = {each.name for each in Profile.find("cpu").with_summaries()} | {"tutorial"}
    assert {path.stem for path in COMMITTED if path.parent.name == "cpu"} == wanted
    folders = ("notebooks/executed/cpu", "figures/cpu", "figures/data/runs")
    assert sum(path.stat().st_size for folder in folders for path in (ROOT / folder).rglob("*.*")) < 25e6
