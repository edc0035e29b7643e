"""The analysis contract, as a newcomer meets it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from outcomes import forget_analyses
from small_runs import stored

import bertspace as bs
from bertspace.analysis.analyze.tables import CENTROIDS
from bertspace.analysis.contract import Analysis, AnalysisOptions, Needs, Step
from bertspace.analysis.senses.tables import SENSES
from bertspace.analysis.summary import SUMMARY

ROOT = Path(__file__).parents[2]
USE = """
import json, sys
import bertspace as bs
from bertspace.cli.main import main
from bertspace.flows.deployments import lengths

assert main(["lengths", sys.argv[1], "--min-count", "20"]) == 0
run = bs.open_run(sys.argv[1])
run.lengths(min_count=20).table("lengths").to_json("lengths.json", orient="records")
run.report()
print(json.dumps(lengths.parameters.properties["min_count"]))
"""


@pytest.mark.report
def test_the_analysis_in_the_manual_is_one_folder_and_one_line(own_run, tmp_path):
    forget_analyses(own_run)  # whose charts the report would draw
    package, page = tmp_path / "site/bertspace", (ROOT / "docs/architecture.md").read_text()
    for marker in ROOT.glob("*/py.typed"):
        shutil.copytree(marker.parent, package / marker.parent.name)
    shutil.copy(ROOT / "__init__.py", package)
    (package / "analysis/lengths").mkdir()
    *files, (listing, line) = re.findall(
        r"`((?:analysis/lengths|api)/\w+\.py)`[^\n]*\n\n```python\n(.*?)```", page, re.S
    )
    for name, code in files:
        (package / name).write_text(code)
    text = (
        (package / listing).read_text().replace("from ..analysis import ", "from ..analysis import lengths, ")
    )
    (package / listing).write_text(text.replace("    mapp = listed", f"    {line}    mapp = listed"))

    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    done = subprocess.run(
        [sys.executable, "-P", "-c", USE, own_run],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    run = bs.open_run(own_run)
    tokens = run.table("tokens").assign(length=np.linalg.norm(stored(run), axis=1)).groupby("type").length
    expected = tokens.mean()[tokens.size() >= 20]
    found = {
        row["type"]: row["length"]
        for row in json.loads((tmp_path / "lengths.json").read_text())
        if row["layer"]
    }
    assert found == pytest.approx(expected.to_dict(), rel=1e-6)
    finding, form = done.stdout.splitlines()
    assert finding == f"The longest vectors are those of {expected.idxmax()}."
    assert "The ten longest types." in (own_run / "report.html").read_text()
    assert (json.loads(form)["type"], json.loads(form)["default"]) == ("integer", 5)
    assert "Already computed with these options, and kept: lengths." in done.stderr


def perform(run, needs, monkeypatch):
    """Returns the result, and whether it was computed."""
    calls = []

    def compute(draft):
        calls.append(draft)
        yield draft.write(SUMMARY, [{"experiment": "trial", "value": 1}])

    def steps(run, options):
        yield Step("trial", "trial", {}, compute, needs)

    monkeypatch.setitem(sys.modules, "trial.steps", SimpleNamespace(steps=steps))
    return run._perform(Analysis("trial", AnalysisOptions, (SUMMARY,)), AnalysisOptions()), bool(calls)


@pytest.mark.parametrize(
    ("needs", "reason"),
    [
        (Needs(layers=(1,)), "as the run has no layer 1."),
        (
            Needs(tables=(SENSES,)),
            "as the run has no senses yet. `bertspace senses RUN` computes that table.",
        ),
    ],
)
def test_a_step_is_skipped_for_what_the_run_lacks(own_run, needs, reason, monkeypatch):
    run = bs.open_run(own_run)
    result, computed = perform(run, needs, monkeypatch)
    assert not computed and result.notes == [f"Skipped the trial, {reason}"]
    assert perform(run, Needs(layers=(0,), pairs=True), monkeypatch)[1]
    assert "skipped-trial" not in run.info()["results"]


def test_a_result_is_kept_until_what_it_needs_has_changed(own_run, monkeypatch):
    run, needs = bs.open_run(own_run), Needs(tables=(CENTROIDS,))
    assert [perform(run, needs, monkeypatch)[1] for _ in range(2)] == [True, False]
    run.analyze(keep_special=True, reencode=0)
    assert "trial" not in set(run.table("summary").experiment)
    assert perform(run, needs, monkeypatch)[1]
