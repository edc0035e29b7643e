"""The script that docs/replication.md takes its variants from."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from small_runs import rows, stored

from bertspace import embed

SCRIPT = Path(__file__).parents[2] / "validation/replication.py"


@pytest.fixture
def script(monkeypatch, capsys):
    """Runs it in this process, checks its status, and gives what it printed."""
    monkeypatch.syspath_prepend(SCRIPT.parent)

    def call(*arguments, status=0):
        monkeypatch.setattr("sys.argv", [str(one) for one in (SCRIPT, *arguments)])
        with pytest.raises(SystemExit) as ended:
            runpy.run_path(str(SCRIPT), run_name="__main__")
        said = capsys.readouterr()
        assert ended.value.code == status, said
        return said

    return call


def printed(text, title, row):
    line = re.search(rf"^  {re.escape(row)}: (.*)", text.partition(f"\n{title}")[2], re.MULTILINE)[1]
    return {name: float(value) for name, value in re.findall(r"(\w.*?) (-?[\d.]+)(?:, |$)", line)}


def test_its_variants_are_those_of_the_analysis(script, tiny, tmp_path):
    run = embed("sample", tmp_path / "run", model=tiny, limit=30, shard_rows=512)
    run.analyze(reencode=0)
    ordinary = [row["token_id"] for row in rows(run, "SELECT token_id FROM tokens WHERE NOT special")]
    lengths = np.linalg.norm(stored(run)[ordinary], axis=1)
    limit = round(float(np.median(lengths)), 2)
    done = script(run.path, "--long", limit, "--figure", tmp_path / "lengths.png")
    assert printed(done.out, "vectors", "long")["tokens"] == (lengths >= limit).sum()
    assert (tmp_path / "lengths.png").read_bytes().startswith(b"\x89PNG")

    run.analyze(keep_special=True, reencode=0)
    summary = rows(run, "FROM summary WHERE layer = 2")
    kept = {(row["experiment"], row["metric"]): row["value"] for row in summary}
    for title, row, name, metric in [
        ("silhouettes", "special tokens kept", "mean", ("cohesion", "mean_silhouette")),
        ("silhouettes", "special tokens kept", "d", ("cohesion", "cohens_d")),
        ("silhouettes", "special tokens kept", "paired d", ("cohesion", "paired_d")),
        ("silhouettes", "special tokens kept, token left out", "mean", ("cohesion", "loo_mean_silhouette")),
        ("segments", "special tokens kept", "d", ("segments", "cohens_d")),
        ("segments", "special tokens kept", "paired d", ("segments", "paired_d")),
    ]:
        assert printed(done.out, title, row)[name] == pytest.approx(kept[metric], abs=1e-4)
    assert "without --keep-special" in script(run.path, status=2).err
