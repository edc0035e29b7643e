"""Tables for a paper, compiled by TeX itself where it is installed."""

import io
import re
import shutil
import subprocess

import pyarrow as pa
import pytest

import bertspace as bs
from bertspace.export import latex, markup
from bertspace.export.sheets import RowStream

SIGNS = "«þe» „ſo“ β ą"
SENTENCE = "The bank of the river was steep, and MANY WOMEN climbed it. "


def written(write, columns):
    file, rows = io.BytesIO(), pa.table(columns)
    write(file, RowStream([rows], len(rows)))
    return file.getvalue().decode()


def compiled(engine, folder, tables):
    """The log of an article that has nothing but the packages that its tables ask for."""
    packages = {name for text in tables for name in re.search(r"usepackage{(.*)}", text)[1].split(",")}
    body = ""
    for number, text in enumerate(tables):
        (folder / f"t{number}.tex").write_text(text, encoding="utf-8")
        body += f"\\input{{t{number}}}\n\n"
    preamble = rf"\documentclass{{article}}\usepackage{{{','.join(packages)}}}\tracinglostchars=2"
    (folder / "paper.tex").write_text(f"{preamble}\n\\begin{{document}}\n{body}\\end{{document}}\n")
    # A DVI file needs no font to be drawn.
    command = [engine, "-output-format=dvi", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
    log = (folder / "paper.log").read_text(encoding="utf-8", errors="replace")
    assert done.returncode == 0, log[-1500:]
    return log


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="TeX is not installed")
def test_any_text_compiles_and_any_shape_stays_on_the_page(tmp_path):
    everything = "".join(map(chr, [*range(33, 0x500), *range(0x1E00, 0x2200), 0x4E2D, 0x1F9A6]))
    shapes = [
        {"text": [SIGNS, "[a] *b* \\x_{1} 10% #1 ~"]},
        {"text": [everything[at : at + 40] for at in range(0, len(everything), 40)]},
        {"id": list(range(120)), "word": ["bank"] * 120},
        {f"a_long_heading_{number}": [-0.123456, 1234567.0] for number in range(25)},
        {"left": [SENTENCE * 2] * 20, "word": ["bank"] * 20, "right": [SENTENCE * 3] * 20},
        {"id": [1], "document": [SENTENCE * 150], "address": ["W" * 300]},
    ]
    tables = [written(markup.write_latex, columns) for columns in shapes]
    log = compiled("pdflatex", tmp_path, tables)
    assert not re.findall(r"Overfull.*|Missing character.*", log)
    assert ["{longtable}" in text for text in tables] == [False, True, True, False, True, True]
    assert tables[3].count("1234567") > 25 and tables[5].count("steep") == 150
    boxes = set(re.findall(r"Warning: (.) is drawn as a box", log))
    assert {"ж", "中"} <= boxes and not boxes & set(SIGNS)
    assert all(latex.engine_advice([[sign]]) for sign in boxes)


def test_the_engine_that_a_script_needs_is_named():
    assert latex.engine_advice([["«þe» „so“ β Łódź"]]) == ""
    _, advice, *_ = written(markup.write_latex, {"text": ["ſо"]}).splitlines()
    assert "sets ſ as s" in advice and "boxes for о" in advice and "LuaLaTeX or XeLaTeX" in advice


@pytest.mark.parametrize("write", [markup.write_latex, markup.write_markdown])
def test_ids_and_years_have_every_digit_and_no_comma(write):
    text = written(write, {"token_id": [1234567, 2**53 + 1], "decade": [1850.0, -3000.0]})
    assert re.findall(r"\d[\d,]{3,}", text) == ["1234567", "1850", str(2**53 + 1), "3000"]


@pytest.mark.report
def test_the_methods_quote_a_corpus_name_apart_from_their_sentence(sample_run, tmp_path):
    run = bs.open_run(sample_run)
    (file,) = run.export(tmp_path / "methods.txt")
    assert re.match(r"We encoded [\d,]+ sentences from \d+ documents? \(source: “[^”]+”", file.read_text())
