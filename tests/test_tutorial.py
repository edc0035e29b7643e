"""The manual's commands on corpora and queries, run as they are written but with a tiny model."""

import csv
import gzip
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from small_runs import ROBERTA

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    return [shlex.split(line)[1:] for block in blocks(page, "sh") for line in block.splitlines()]


def test_the_tutorial(tiny, prefect_api, scheduler, tmp_path):
    script = "".join(blocks("tutorial.md", "sh")).replace(ROBERTA, f"{tiny} --scheduler {scheduler}")
    script += "".join(f"python - <<'EOF'\n{block}EOF\n" for block in blocks("tutorial.md", "python"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PREFECT_API_URL": prefect_api}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "bank: 90 occurrence(s)" in done.stdout and re.search(r"1950, news +15 ", done.stdout)
    assert done.stdout.splitlines()[-1].startswith("(30, 128) ")
    assert len(list(csv.DictReader((tmp_path / "bank.csv").read_text().splitlines()))) == 90
    assert len(list(tmp_path.glob("banks/figures/senses_*.png"))) == 2


def test_the_page_on_queries(command, own_run, monkeypatch):
    monkeypatch.setattr("bertspace.flows.senses.write_report", str)
    monkeypatch.chdir(own_run.parent)
    own_run.rename("RUN")
    for arguments in commands("queries.md"):
        assert len(command(*arguments).out.splitlines()) > 1
    for block in blocks("queries.md", "python"):
        exec(block, {})


def test_a_table_as_the_page_on_inputs_reads_it(command, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = "Genre;Year;Article\nnews;1990;Dr. Roth kam z. B. spät. Er ging.\nnews;1985;Es regnet.\n"
    Path("news.csv.gz").write_bytes(gzip.compress(table.encode()))
    (arguments,) = [one for one in commands("inputs.md") if "news.csv.gz" in one]
    command(*arguments, "--model", tiny)
    (query,) = blocks("inputs.md", "sql")
    assert command("sql", "runs/news", query, "--format", "csv").out == "genre,since\nnews,1985\n"
    assert command("sql", "runs/news", "SELECT count(*) FROM sentences").out.split()[-1] == "3"
