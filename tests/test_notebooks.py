"""Every notebook at tiny settings, and what is built from the executed copies."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
import scrapbook
from bs4 import BeautifulSoup
from helpers import ROOT, TINY, all_verdicts, command, pairs

from effdepth import EffdepthError
from effdepth.claims.verdicts import claims
from effdepth.data.standard import read_sample
from effdepth.experiments.catalogue import NOTEBOOKS
from effdepth.experiments.profiles import Profile
from effdepth.notebook import header
from effdepth.notebook.namespace import read_parameters
from effdepth.notebook.scraps import Executed
from effdepth.publish.comparing import seals, shows_its_parameters
from effdepth.store.runs import Store, record_path

EXECUTED = Path("notebooks/executed/tiny")
PROFILE = ("--profile", TINY)
IN_PROFILE = [notebook for notebook in NOTEBOOKS.values() if notebook.id != "tutorial"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my résults {1}")
    for name in ("random", "signal", "seaborn", "torch", "pyarrow", "PIL"):
        (folder / f"{name}.py").write_text("open('it ran', 'w').close()")
    finished = command("run", *PROFILE, "--jobs", 2, cwd=folder, env=os.environ | {"IPYTHONDIR": str(folder / "own")})
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.splitlines()[-1] == f"The summary is out/{EXECUTED}/summary_findings.ipynb"
    assert re.search(r"Training.* left|Training 100%", finished.stderr)
    return folder / "out"


@pytest.fixture
def out(original):
    return shutil.copytree(original, Path("out"))


def path_of(out, notebook_id):
    return out / EXECUTED / NOTEBOOKS[notebook_id].source.name


def outputs(path):
    return [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", ())]


def shown(path):
    return "\n".join(output.get("data", {}).get("text/markdown", "") for output in outputs(path))


def page(name):
    return BeautifulSoup(Path(f"out/report/tiny/{name}.html").read_text(), "html.parser").article


def papermill(notebook_id, *arguments):
    """Bare papermill, which finds its kernel on the PATH."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    line = [sys.executable, "-m", "papermill", NOTEBOOKS[notebook_id].source, "bare.ipynb", *arguments]
    return subprocess.run(line, capture_output=True, text=True, env=environment, timeout=300)


def test_the_sources_are_those_of_the_catalogue_and_have_no_outputs():
    assert set(ROOT.glob("notebooks/*.ipynb")) == {notebook.source for notebook in NOTEBOOKS.values()}
    assert not any(outputs(notebook.source) for notebook in NOTEBOOKS.values())


@pytest.mark.parametrize("notebook", IN_PROFILE, ids=lambda notebook: notebook.id)
def test_executed_notebook(original, notebook):
    path = path_of(original, notebook.id)
    assert {output.output_type for output in outputs(path)} == {"display_data"}
    assert str(ROOT) not in path.read_text()
    assert str(original.parents[1]) not in path.read_text()
    assert not re.search(r"\bnan\b", shown(path))
    if notebook.experiment:
        executed, files = Executed.read(path), original / "figures" / "tiny"
        figures, tables = executed.about["figures"], executed.about["tables"]
        assert len(executed.frame("runs")) and figures and tables
        assert set(executed.frame("verdicts")["claim"]) == {
            c for c in claims() if notebook.id in claims()[c]["notebooks"]
        }
        assert all((files / f"{name}.{end}").stat().st_size for name in figures for end in ("png", "pdf"))
        assert all(
            len(pd.read_csv(files / f"{name}.csv")) == len(executed.frame(tables[name]["scrap"])) for name in tables
        )


def test_table_two_has_the_printed_cells_as_an_ordinary_scrap():
    scraps = scrapbook.read_notebook(str(ROOT / "notebooks/executed/cpu/table2_bound_by_guess.ipynb")).scraps
    cells, completed = scraps["cells"].data, scraps["printed_bounds_completed"].data
    assert list(cells)[:7] == ["dataset", "network", "guess", "printed", "protocol", "bound", "trials"]
    readings = cells.groupby(["network", "guess"]).size()
    assert (len(readings), (cells["bound"] < cells["protocol"]).any()) == (12, False)
    assert (len(cells), readings["CONVRES-10-50"].tolist()) == (15, [2, 2, 2])  # by the code, and by the appendix
    assert completed["and_the_sampling_term"][2] == pytest.approx(0.80736, abs=1e-5)
    assert completed["implied_ones"][9] == 4.5


def test_table_one_never_averages_its_networks_with_those_of_the_sweep():
    norms = Executed.read(ROOT / "notebooks/executed/cpu/table1_bounds_by_depth.ipynb").frame("norm_bounds")
    runs = norms.query("network == 'CONV-10-50'").set_index("setting")["runs"]
    assert runs[["MNIST, CONV-L-50", "MNIST, CONV-L-50, Figure 11's sweep"]].tolist() == [1, 1]


def test_a_second_run_trains_nothing_and_writes_the_same_bytes(original, out, effdepth):
    status, printed, _ = effdepth("run", "table2", *PROFILE, "--device", "cuda")
    assert (status, printed.splitlines()[0]) == (
        0,
        "Nothing to train: every run is recorded. --retrain trains them again.",
    )
    effdepth("run", "table2", *PROFILE)
    for path in (path_of(out, "table2"), *out.glob("figures/tiny/table2*")):
        assert path.read_bytes() == (original / path.relative_to(out)).read_bytes()


def test_each_claim_has_a_notebook_that_judges_it():
    assert all({*about["notebooks"]} & {each.id for each in IN_PROFILE} for about in claims().values())


def test_verify_gives_each_claim_of_its_notebooks_a_verdict(out, effdepth):
    asked = {"fig01", "fig04", "table2", "witnesses", "summary_findings"}  # `.ci/run` verifies all the shipped ones
    status, printed, remarks = effdepth("verify", *asked, *PROFILE, "--json")
    verdicts = json.loads(printed)
    assert (status, remarks) == (0, f"Checked {len(asked)} executed notebooks: no disagreement.\n")
    assert {verdict["claim"] for verdict in verdicts} == {c for c in claims() if asked & {*claims()[c]["notebooks"]}}
    assert all(verdict["evidence"] and verdict["scale"] == "reduced" for verdict in verdicts)
    assert "fails" in {verdict["outcome"] for verdict in verdicts}  # which is no error


def test_verify_names_an_altered_record_and_the_cell_that_it_moves(out, effdepth):
    key = Executed.read(path_of(out, "table2")).frame("runs")["key"][0]
    record = json.loads((path := record_path(out / "store" / "runs", key)).read_text())
    record["history"][-1]["test_error"] += 0.001
    path.write_text(json.dumps(record))
    status, _, remarks = effdepth("verify", "table2", *PROFILE)
    assert status == 1
    assert f"the record of run {key}" in remarks
    assert "table2_bound_by_guess.ipynb disagrees with the records in cell" in remarks


def test_verify_names_each_altered_file(out, effdepth):
    notebook = path_of(out, "table2")
    edits = {
        out / "figures/tiny/table2_bound_by_guess.csv": (",0.05,", ",0.06,", "guess.csv that disagrees"),
        out / "figures/tiny/table2_bound_by_guess.tex": ("\n0.05 &", "\n0.06 &", "guess.tex that disagrees"),
        notebook: ("| 0.05 | MNIST sample", "| 0.06 | MNIST sample", "disagrees with the records in cell"),
    }
    for file, (old, new, _) in edits.items():
        file.write_text(file.read_text().replace(old, new))
    status, _, remarks = effdepth("verify", "table2", *PROFILE)
    assert (status, [message for *_, message in edits.values() if message not in remarks]) == (1, [])
    notebook.write_text(notebook.read_text().replace("scrapbook", "scrap"))
    status, _, remarks = effdepth("verify", "table2", *PROFILE)
    assert (status, "is damaged" in remarks) == (1, True)


def test_verify_notices_a_digit_changed_in_any_output(out, effdepth):
    for notebook_id in ("fig13", "summary_verdicts"):
        notebook, changed = nbformat.read(path_of(out, notebook_id), 4), set()
        for number, cell in enumerate(notebook.cells, 1):
            for data in (output.data for output in cell.get("outputs", ())):
                if number not in changed and re.search(r"\d", text := data.get("text/markdown", "")):
                    data["text/markdown"] = re.sub(r"\d", lambda digit: str(9 - int(digit[0])), text, count=1)
                    changed.add(number)
        nbformat.write(notebook, path_of(out, notebook_id))
        status, _, remarks = effdepth("verify", notebook_id, *PROFILE)
        assert (status, len(changed) >= 3) == (1, True)
        assert set(map(int, re.findall(r"records in cell (\d+)", remarks))) == changed


def test_verify_notices_other_parameters_and_a_stale_summary(out, effdepth):
    effdepth("run", "fig2", *PROFILE, "-p", "epsilon", "0.02")
    status, _, remarks = effdepth("verify", "fig2", "summary", *PROFILE)
    assert status == 1
    assert "other parameters: epsilon is 0.02 instead of 0.005" in remarks
    assert "summarises an earlier result of fig02" in remarks


def test_the_summary_names_a_missing_notebook_and_needs_no_store(out, effdepth):
    path_of(out, "fig03").unlink()
    shutil.rmtree(out / "store")
    effdepth("run", "summary_findings", *PROFILE)
    assert "**Missing**, since not executed: `fig03_label_noise`." in shown(path_of(out, "summary_findings"))


def test_the_summary_refuses_to_mix_profiles(out, effdepth):
    shutil.copytree(out / EXECUTED, out / "notebooks/executed/cpu")
    with pytest.raises(EffdepthError, match="Profiles are never mixed"):
        effdepth("run", "summary_findings", "--profile", "cpu")


def test_verify_notices_another_picture_and_another_scrap(out, effdepth):
    notebook = nbformat.read(path_of(out, "fig13"), 4)
    data = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    for kind in ("image/png", "application/scrapbook.scrap.pandas+json"):
        one, other, *_ = (each for each in data if kind in each)
        one[kind] = other[kind] if kind == "image/png" else one[kind] | {"data": other[kind]["data"]}
    nbformat.write(notebook, path_of(out, "fig13"))
    status, _, remarks = effdepth("verify", "fig13", *PROFILE)
    assert (status, "shows another picture" in remarks, "disagrees with the records" in remarks) == (1, True, True)


def test_a_value_in_the_parameters_cell_overrides_the_profile():
    exec(nbformat.read(NOTEBOOKS["fig13"].source, 4).cells[1].source + "\nwidth = 7", names := {})
    profile, overrides = read_parameters(NOTEBOOKS["fig13"], names)
    assert (profile.name, overrides.values) == ("cpu", {"width": 7})


@pytest.mark.parametrize("notebook", NOTEBOOKS.values(), ids=lambda each: each.id)
def test_the_parameters_cell_holds_no_value_that_could_go_stale(notebook):
    cells = nbformat.read(notebook.source, 4).cells
    (cell,) = (each.source for each in cells if "parameters" in each.metadata.get("tags", ()))
    exec(cell, {}, names := {})
    assert set(names.values()) == {None}


# One setting, and several. `effdepth run` passes all the others the same way.
@pytest.mark.parametrize("notebook_id", ["delta2", "stress_test"])
def test_bare_papermill_with_a_parameter_file(out, notebook_id):
    finished = papermill(notebook_id, "-f", TINY / f"{NOTEBOOKS[notebook_id].name}.yaml", "-p", "profile", TINY)
    assert finished.returncode == 0, finished.stderr
    assert Executed.read(Path("bare.ipynb")).about == Executed.read(path_of(out, notebook_id)).about


def test_bare_papermill_trains_and_saves_no_progress_bar():
    paper = ROOT / "parameters" / "paper" / "fig13_mlp_fashion_ncc.yaml"
    small = pairs(dataset="mnist-sample", train_size=200, epochs=2, depths="1,2", device="cpu", weight_decay="1e-3")
    small += pairs(epsilon=0.02)
    finished = papermill("fig13", "-f", paper, *small)
    assert finished.returncode == 0, finished.stderr
    assert Executed.read(Path("bare.ipynb")).about["parameters"][0]["weight_decay"] == 0.001
    assert "unknown parameter" not in finished.stderr
    assert len(list(Path("out/store/runs").rglob("*.json"))) == 2
    assert "stream" not in {output.output_type for output in outputs("bare.ipynb")}


def test_bare_papermill_stops_at_a_misspelt_parameter():
    finished = papermill("fig01", "-p", "epoch", "3")
    assert finished.returncode
    assert "Did you mean 'epochs'?" in finished.stderr
    assert not Path("out").exists()


def test_a_site_holds_the_present_results_and_nothing_that_a_notebooks_text_asks_for(original, effdepth):
    for notebook_id in ("fig13", "summary_findings"):
        (path := path_of(Path("out"), notebook_id)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path_of(original, notebook_id), path)
    for name in ("gone.html", "files/gone/table.csv", ".nojekyll"):
        (file := Path("out/report/tiny", name)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("a private note")
    (private := Path("private.txt").absolute()).write_text("a private note")
    notebook, place = nbformat.read(path := path_of(Path("out"), "fig13"), 4), f"{'/..' * 12}{private}"
    texts = [
        f"```{{include}} {place}\n```",
        f"> ~~~ &#123;literalinclude}} {place}\n> ~~~",
        "```{raw} html\n<script>theirs()</script>\n```",
    ]
    texts += [f"![a]({place})", f"[a]({place})", f"<path:{place}>", "[a](javascript:theirs())"]
    texts += ["$\\text{<script>theirs()</script>} \\href{javascript:theirs()}{a}$", "Malformed: $x^\\left($"]
    forms = {"text/plain": "", "text/html": "<b onclick='theirs()'>bold</b><script>theirs()</script>"}
    outputs = [
        nbformat.v4.new_output("display_data", each)
        for each in (forms, {"text/plain": "", "application/javascript": "theirs()"})
    ]
    notebook.cells += [*map(nbformat.v4.new_markdown_cell, texts), nbformat.v4.new_code_cell("1", outputs=outputs)]
    nbformat.write(notebook, path)
    assert effdepth("report", *PROFILE)[:2] == (0, "The report is out/report/tiny/index.html\n")
    leaks = [
        file.name for file in Path("out/report").rglob("*") if file.is_file() and b"private note" in file.read_bytes()
    ]
    assert (leaks, Path("out/report/tiny/files/gone").exists()) == ([".nojekyll"], False)
    theirs = page("fig13_mlp_fashion_ncc")
    assert not theirs.select("script, [onclick], [href^=javascript]")
    assert ("x^\\left(" in theirs.text, theirs.b.text) == (True, "bold")
    assert "Missing, since not executed" in page("index").text
    assert "The store lacks the record" in page("runs/fig13_mlp_fashion_ncc").text


def test_own_data_with_a_hostile_name_and_runs_that_all_diverge(effdepth):
    sample, name = read_sample(), "=a_b $x$ <i>&é 50% {raw}`x` [a](b) 'c' --.npz"
    chosen = np.flatnonzero(sample.train_labels < 3)[:90]
    np.savez(name, images=sample.train_images[chosen], labels=sample.train_labels[chosen])
    effdepth("run", "table1", *PROFILE, *pairs(dataset=Path(name).absolute(), batch_size=12))
    assert f"\"'{name}, MLP-L-48" in Path("out/figures/tiny/table1_bound_by_depth.csv").read_text()
    assert "<i>" not in shown(path_of(Path("out"), "table1"))
    assert str(Path.cwd()) not in path_of(Path("out"), "table1").read_text()
    effdepth("run", "table2", *PROFILE, *pairs(dataset=name, batch_size=12))
    assert effdepth("report", *PROFILE)[::2] == (0, "")
    for each in ("table2_bound_by_guess", "runs/table2_bound_by_guess", "summary_verdicts"):
        assert name in page(each).text
        assert not page(each).select("i")
    assert "--retrain -p dataset PATH" in page("runs/table2_bound_by_guess").text
    table = page("table2_bound_by_guess")
    links = [link["href"] for link in table.select('td a[href*="-p-0"]')]
    assert links and all(name in table.find(id=link.partition("#")[2]).h3.text for link in links)
    with pytest.raises(EffdepthError, match="Every run of fig01 diverged"):
        effdepth("run", "fig01", *PROFILE, "-p", "learning_rate", "1e30")


def test_the_gpu_profile_at_tiny_settings_and_a_partial_result(effdepth):
    """Its other notebooks draw as these do, and are executed with the tiny profile."""
    tiny = ["--profile", "gpu", *pairs(dataset="mnist-sample", train_size=100, width=4, epochs=2, device="cpu")]
    effdepth("run", "fig3", "fig6", "delta2", *tiny, "--jobs", 2, *pairs(depths=1, retries=0, splits=2))
    folder = Path("out/notebooks/executed/gpu")
    assert len(list(folder.iterdir())) == 3
    asked = ["fig6", *tiny, *pairs(depths="1,2", retries=0)]
    effdepth("run", *asked, "--minutes", 0)
    assert "not shown: CONVRES-2-4." in shown(folder / NOTEBOOKS["fig06"].source.name)
    assert effdepth("verify", *asked)[0] == 0


def test_networks_that_learn_nothing_crash_no_notebook_and_hold_no_claim(effdepth):
    kinds = ["fig01", "fig02", "fig03", "fig04", "fig06", "table1", "table2", "table3", "delta2", "stress_test"]
    effdepth("run", *kinds, *PROFILE, *pairs(learning_rate=1e-12, width=2, retries=0))
    given = all_verdicts(Executed.read(path_of(Path("out"), each)) for each in kinds)
    assert "holds" not in set(given["outcome"])


def resealed(path, change):
    """An edit by someone who also mends the notebook's own sums."""
    change(notebook := nbformat.read(path, 4))
    notebook.metadata["sha256"] |= seals(notebook, {})
    nbformat.write(notebook, path)


@pytest.mark.parametrize(
    ("old", "new", "is_true"),
    [
        ("epochs = 12", "epochs = 500", False),
        ("epochs = 12\n", "", False),
        ('"mnist-sample"', '"cifar10"', False),
        ('"tiny"', '"paper"', False),
        ("epochs = 12", "epochs = 12\nprint(1)", False),
        ("epochs = 12", 'epochs = 12\nseeds = 1\ndevice = "cuda"', True),
    ],
)
def test_the_parameters_that_a_notebook_shows_must_be_its_own(original, old, new, is_true):
    notebook = nbformat.read(path_of(original, "fig10"), 4)
    assert old in notebook.cells[2].source
    notebook.cells[2].source = notebook.cells[2].source.replace(old, new)
    experiment = Profile.find(str(TINY)).experiment(NOTEBOOKS["fig10"], Store(Path("nowhere")))
    assert shows_its_parameters(notebook, "tiny", experiment) == is_true


def test_verify_and_export_refuse_edited_and_missing_parts(out, effdepth):
    def other_epochs(notebook):
        notebook.cells[2].source = notebook.cells[2].source.replace("epochs = 12", "epochs = 500")

    resealed(path_of(out, "fig10"), other_epochs)
    notebook = nbformat.read(path_of(out, "fig10"), 4)
    notebook.cells[3].outputs.append(nbformat.v4.new_output("stream", name="stderr", text="It reproduces."))
    nbformat.write(notebook, path_of(out, "fig10"))
    (out / "figures/tiny" / f"{NOTEBOOKS['fig10'].name}.pdf").write_bytes(b"another")
    (out / "figures/tiny" / f"{NOTEBOOKS['fig10'].name}.png").unlink()
    with pytest.raises(EffdepthError, match="Nothing was exported") as refusal:
        effdepth("export", "result.zip", "fig10", *PROFILE)
    told = ["shows other parameters", "ipynb was edited", "pdf that was edited", "lost its file"]
    assert ([each for each in told if each not in str(refusal.value)], Path("result.zip").exists()) == ([], False)
    path_of(out, "fig10").unlink()
    shutil.rmtree(out / "store")
    status, _, remarks = effdepth("verify", "fig10", *PROFILE)
    assert (status, "notebook is missing" in remarks) == (1, True)


def test_no_command_runs_a_file_of_the_working_folder_or_writes_to_ipythons_history(original):
    assert not (original.parent / "it ran").exists()
    assert (original.parent / "own/profile_default").is_dir()
    assert not list(original.parent.glob("own/**/history.sqlite"))


def test_a_changed_figure_gets_its_tolerance_and_says_what_is_left_out_and_what_follows(out, effdepth):
    _, printed, _ = effdepth("run", "fig2", *PROFILE, "-p", "epsilon", "0.012")
    assert "mean at ε = 0.012" in Executed.read(path_of(out, "fig02")).frame("depths_by_epsilon")
    assert nbformat.read(path_of(out, "fig02"), 4).cells[0].source.endswith(header.LEFT_OUT)
    assert re.search(r"not run +depth-independent: ", printed)
