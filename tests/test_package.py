"""The package as a whole: its layers, its wheel, its docs and its committed results."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from helpers import ROOT, command, from_a_wheel

import effdepth
from effdepth.experiments.catalogue import NOTEBOOKS, Notebook
from effdepth.experiments.parameters.schema import NAMES
from effdepth.experiments.profiles import Profile
from effdepth.notebook.markup import relink
from effdepth.publish import readme
from effdepth.publish.comparing import is_injected
from effdepth.store.runs import Store

# A module may import only from its own layer and from earlier ones.
LAYERS = """errors wording files spec data models probes store bounds engine.training rivals experiments engine claims
notebook publish cli __main__"""
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
COMMITTED = sorted(ROOT.glob("notebooks/executed/*/*.ipynb"))


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{each.name}" for each in node.names)


def rank(module):
    return next((at for at, layer in enumerate(LAYERS.split()) if f"{module}.".startswith(f"effdepth.{layer}.")), -1)


def test_imports_point_one_way():
    backwards = []
    for path in set((ROOT / "lib").rglob("*.py")) - {ROOT / "lib/effdepth/__init__.py"}:
        own = rank(".".join(path.relative_to(ROOT / "lib").with_suffix("").parts))
        assert own >= 0, path
        backwards += [(path.name, module) for module in imported(path) if rank(module) > own]
    assert backwards == []


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("effdepth.engine.train, effdepth.experiments.profiles", "effdepth.experiments.published"),
        ("effdepth.notebook.plots, effdepth.notebook.summary, effdepth.experiments.recorded", "torch"),
        ("effdepth.engine.training.plain", "effdepth.engine.training.fast"),
    ],
)
def test_what_is_not_loaded(modules, absent):
    script = f"import sys, {modules}; print({absent!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_the_public_names_are_those_that_the_manual_has():
    documented = re.findall(r"^## `effdepth\.(\w+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert sorted(documented) == sorted(effdepth.__all__)
    assert all(callable(getattr(effdepth, name)) for name in documented)


def test_the_manuals_examples_run_as_written():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL):
        exec(block, names)
    assert names["limits"]["error_limit"].iloc[-1] < 0.2


def test_a_wheel_carries_all_that_a_recorded_figure_needs():
    environment = from_a_wheel(Path("site").absolute())
    (folder := Path("un dossier accentué")).mkdir()
    where = [sys.executable, "-c", "from effdepth.files import BUNDLED; print(BUNDLED)"]
    assert "site/effdepth/bundled" in subprocess.check_output(where, env=environment, text=True)
    assert Path("site/effdepth/data/mnist-sample.npz").exists()
    assert not Path("site/effdepth/bundled/figures/data/weights").exists()
    packed = sorted(Path("site/effdepth/bundled").glob("notebooks/executed/*/*.ipynb"))
    assert [path.name for path in packed] == [path.name for path in COMMITTED]
    finished = command("run", "fig13", "--profile", "cpu", cwd=folder, env=environment)
    assert "Nothing to train" in finished.stdout, finished.stderr
    assert command("verify", "fig13", "--profile", "cpu", cwd=folder, env=environment).returncode == 0
    witnesses = command("verify", "--witnesses", cwd=folder, env=environment)
    assert ("are not here" in witnesses.stderr, "FAILS" in witnesses.stdout) == (True, False)


def replaced(text, old, new):
    assert old in text
    return text.replace(old, new)


def test_the_tutorial_with_brief_training(effdepth, monkeypatch):
    Path("tutorial.ipynb").write_text(replaced(NOTEBOOKS["tutorial"].source.read_text(), "epochs=20", "epochs=3"))
    monkeypatch.setattr(Notebook, "source", Path("tutorial.ipynb"))
    assert effdepth("run", "tutorial")[0] == 0
    cells = nbformat.read("out/notebooks/executed/quick/tutorial.ipynb", 4).cells
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", ())]
    assert any("image/png" in data for data in shown)
    assert not any("%|" in output.get("text", "") for cell in cells for output in cell.get("outputs", ()))
    assert any("with_all_terms" in data.get("text/plain", "") for data in shown)


@pytest.mark.parametrize("path", COMMITTED, ids=lambda path: path.stem)
def test_a_committed_notebook_is_clean_and_has_todays_prose(path):
    cells, source = nbformat.read(path, 4).cells, nbformat.read(ROOT / "notebooks" / path.name, 4).cells
    title, *rest = (relink(cell.source, ()) for cell in cells if not is_injected(cell))
    assert [title.partition("\n\n**We found**")[0], *rest] == [relink(cell.source, ()) for cell in source]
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


def test_the_readmes_results_are_what_the_records_give():
    text = PAGES[0].read_text()
    assert re.findall(r"<!-- generated: (\w+)", text) == ["conclusion", "answers", "limits"]
    assert readme.filled(text) == text, "Run: make land"


def test_an_edited_readme_is_noticed(monkeypatch):
    monkeypatch.setattr(readme, "PATH", Path("README.md"))
    readme.PATH.write_text(re.sub(r"(generated: answers -->\D*)\d", r"\g<1>0", PAGES[0].read_text()))
    assert "disagrees with the records" in readme.problems()[0]


def test_every_notebook_of_the_cpu_profile_is_committed_in_under_25_megabytes():
    wanted = {each.name for each in Profile.find("cpu").with_summaries()} | {"tutorial"}
    assert {path.stem for path in COMMITTED if path.parent.name == "cpu"} == wanted
    folders = ("notebooks/executed/cpu", "figures/cpu", "figures/data/runs")
    assert sum(path.stat().st_size for folder in folders for path in (ROOT / folder).rglob("*.*")) < 25e6


def test_every_shipped_witness_has_its_weights_in_under_30_megabytes():
    store = Store(ROOT / "figures/data")
    witnesses = [record for record in store.records() if record.is_witness]
    assert store.kept_keys() >= {each.key for each in witnesses} != set()
    assert all(store.weights(each.key).checksum == each.ending.found.weights_sha256 for each in witnesses)
    assert sum(store.weights_path(key).stat().st_size for key in store.kept_keys()) < 30e6


def test_the_clean_network_that_the_manual_names_ships_with_the_weights_of_its_record():
    store = Store(ROOT / "figures/data")
    (key,) = (each for each in store.kept_keys() if not store.find(each).is_witness)
    assert key in (ROOT / "docs/witnesses.md").read_text()
    assert store.weights(key).are_those_of(store.find(key))
