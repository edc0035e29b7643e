"""The manual's commands on corpora and queries, run as they are written but with a tiny model."""

import gzip
import re
import shlex
import subprocess
from functools import partial
from importlib import import_module
from pathlib import Path

import httpx
import pandas as pd
import pytest
from processes import wait_for

import bertspace as bs

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    return [
        shlex.split(line, comments=True)[1:] for block in blocks(page, "sh") for line in block.splitlines()
    ]


@pytest.mark.report
def test_the_tutorial(command, tiny, public_data, tmp_path, monkeypatch, capsys):
    """On the beginnings of some speeches. In the shell, `bertspace` only notes its arguments, to be run."""
    monkeypatch.chdir(tmp_path)
    Path("datasets-sotu/data").mkdir(parents=True)
    speeches = public_data / "sotu"
    for speech in (*speeches.glob("???[01]_*"), *speeches.glob("1838_*")):  # 1838 for early uses of "want"
        text = gzip.decompress(speech.read_bytes()).decode()
        wants = re.findall(r"[^.]* want [^.]*\.", text)
        Path("datasets-sotu/data", speech.stem).write_text("".join(wants[:5]) + text[:1500], encoding="utf-8")
    noting = """bertspace() { printf '%s\\0' "$@" >> calls; printf '\\1' >> calls; }\n"""
    script = re.sub(r"--layers \S+", f"--model {tiny}", "".join(blocks("tutorial.md", "sh")[1:]))
    script = script.replace("want_2", "want")  # the excerpts have too few uses of it for the first ranking
    subprocess.run(["sh", "-ec", noting + script], check=True)
    calls = [call.split("\0")[:-1] for call in Path("calls").read_text().split("\1")[:-1]]
    with monkeypatch.context() as patch:  # the report is drawn once, by the Python that follows
        patch.setattr("bertspace.api.runner.write_report", lambda run, sources: [])
        printed = []
        for call in calls:
            printed.append(command(*call).out)
            if "--sheet" in call:
                sheet = pd.read_csv("want.csv", dtype=str, keep_default_na=False)
                sheet["label"] = ["lack" if right.startswith("of ") else "wish" for right in sheet.right]
                sheet.to_csv("want.csv", index=False)
    assert "1790–1890 | 1900–2020" in printed[1] and "20 have a given label" in printed[3]
    assert "“want” has a score" in printed[4] and Path("want.pdf").read_bytes().startswith(b"%PDF")
    assert "20 were given" in Path("methods.txt").read_text(encoding="utf-8")
    exec(*blocks("tutorial.md", "python"), {})
    assert "1790–1890" in Path("sotu/report.html").read_text(encoding="utf-8") and capsys.readouterr().out
    assert Path("changed.pdf").read_bytes().startswith(b"%PDF")


@pytest.fixture
def in_a_checkout(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(DOCS.parent / "examples")
    monkeypatch.setitem(vars(bs), "embed", partial(bs.embed, model=tiny))


def test_the_first_steps_in_python(in_a_checkout):
    exec(blocks("python.md", "python")[0], names := {})
    assert set(names["uses"].word) == {"bank"} and "leave-one-out silhouette" in names["result"].findings[0]


def test_the_examples_of_map_and_batches(own_demo):
    names = {"run": bs.open_run(own_demo)}
    for block in blocks("own-code.md", "python"):
        exec(block, names)
    assert len(names["longest"]) == 3 and len(names["long_banks"]) > 0
    assert names["errors"][-1] < names["errors"][0]


def test_the_readmes_ten_lines(in_a_checkout, monkeypatch):
    import_module("ipykernel")  # which does not make this a notebook
    monkeypatch.setattr("webbrowser.open", (opened := []).append)
    exec(*blocks("../README.md", "python"), names := {})
    with names["explorer"] as explorer:
        [address] = wait_for(lambda: opened, seconds=60)
        assert httpx.get(address, follow_redirects=True, trust_env=False).url == explorer.url
    assert "By genre" in names["changed"].findings[0] and Path("bank.xlsx").exists()


def test_the_page_on_exports(command, own_demo, monkeypatch):
    monkeypatch.chdir(own_demo.parent)
    bs.open_run(own_demo).analyze()
    bs.open_run(own_demo).senses("bank")
    page = (
        (DOCS / "exports.md")
        .read_text(encoding="utf-8")
        .replace("runs/demo", "demo")
        .replace("--layer 8", "")
    )
    for line in re.findall(r"(?m)^bertspace (export .*)", page):
        for file in command(*shlex.split(line, comments=True), "--overwrite").out.split():
            assert Path(file).stat().st_size


def test_the_guides_that_query_the_speeches(command, own_demo, monkeypatch, capsys):
    """The demo stands in for the speeches, with words, fields and years that it has."""
    monkeypatch.chdir(own_demo.parent)
    own_demo.rename("sotu")
    in_the_demo = {"want": "bank", "nation": "the", "people": "a", "1900": "1915"}
    in_the_demo |= {"party": "genre", "president": "genre"}

    def adapted(code):
        return re.sub(r"\w+", lambda word: in_the_demo.get(word[0], word[0]), code)

    for page in ("inputs.md", "models.md", "queries.md"):
        for arguments in commands(page):
            if arguments[1] == "sotu":
                assert len(command(*map(adapted, arguments)).out.splitlines()) > 2
    names = {}
    for block in (
        *blocks("uses.md", "python"),
        *blocks("queries.md", "python"),
        blocks("python.md", "python")[1],
    ):
        exec(adapted(block), names)
        assert capsys.readouterr().out


def test_the_reference_on_queries(command, own_run, monkeypatch):
    monkeypatch.chdir(own_run.parent)
    own_run.rename("RUN")
    in_the_sample = {"plane": "bank", "year": "sentence_id", "1900": "100"}
    for arguments in commands("queries-reference.md"):
        arguments = [in_the_sample.get(word, word) for word in arguments]
        assert len(command(*arguments).out.splitlines()) > 1
    for block in blocks("queries-reference.md", "python"):
        exec(block, {})


def test_a_table_as_the_page_on_inputs_reads_it(command, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = "Genre;Year;Article\nnews;1990;Dr. Roth kam z. B. spät. Er ging.\nnews;1985;Es regnet.\n"
    Path("news.csv.gz").write_bytes(gzip.compress(table.encode()))
    (arguments,) = [one for one in commands("inputs.md") if "news.csv.gz" in one]
    command(*arguments, "--model", tiny)
    (query,) = blocks("corpus-formats.md", "sql")
    assert command("sql", "runs/news", query, "--format", "csv").out == "genre,since\nnews,1985\n"
    assert command("sql", "runs/news", "SELECT count(*) FROM sentences").out.split()[-1] == "3"
