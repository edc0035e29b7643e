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
from bertspace.flows.deployments import spread

assert main(["spread", sys.argv[1], "bank", "--by", "year", "--bins", sys.argv[2]]) == 0
run = bs.open_run(sys.argv[1])
run.spread("bank", by="year", bins=sys.argv[2]).table("spread").to_json("spread.json", orient="records")
run.report()
print(json.dumps(spread.parameters.properties["min_count"]))
"""


def test_the_analysis_in_the_manual_is_one_folder_and_one_line(own_demo, tmp_path):
    package, page = tmp_path / "site/bertspace", (ROOT / "docs/architecture.md").read_text()
    for marker in ROOT.glob("*/py.typed"):
        shutil.copytree(marker.parent, package / marker.parent.name)
    for file in ROOT.glob("*.py"):
        shutil.copy(file, package)
    (package / "analysis/spread").mkdir()
    names = [*(f"analysis/spread/{name}.py" for name in ("__init__", "steps", "section")), "api/analyses.py"]
    *files, (listing, line) = zip(names, re.findall(r"```python\n(.*?)```", page, re.S), strict=True)
    assert all(f"`{name}`" in page for name in names)
    for name, code in files:
        (package / name).write_text(code)
    text = "from ..analysis import spread\n" + (package / listing).read_text()
    (package / listing).write_text(text.replace("    mapp = listed", f"    {line}    mapp = listed"))

    run = bs.open_run(own_demo)
    uses = run.find("bank")
    middle = int(np.median(uses["year"]))
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    done = subprocess.run(
        [sys.executable, "-P", "-c", USE, own_demo, str(middle)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    vectors, late = run.space()[uses], uses["year"] >= middle
    sides = [vectors[~late], vectors[late]]
    expected = [np.linalg.norm(side - side.mean(axis=0), axis=1).mean() for side in sides]
    found = json.loads((tmp_path / "spread.json").read_text())
    assert [row["spread"] for row in found] == pytest.approx(expected, rel=1e-5)
    finding, form = done.stdout.splitlines()
    assert finding == f"The uses of bank are spread most widely in {found[np.argmax(expected)]['name']}."
    assert "The widest spreads." in (own_demo / "report.html").read_text()
    assert (json.loads(form)["type"], json.loads(form)["default"]) == ("integer", 5)
    assert "Already computed with these options, and kept" in done.stderr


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
