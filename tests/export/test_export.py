"""Exported files, read back by other programs."""

import io
import re
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from gensim.models import KeyedVectors
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image
from python_calamine import CalamineWorkbook

import bertspace as bs
from bertspace.inputs.text.sheets import guarded, unguarded
from bertspace.sql.named import named_queries

AWKWARD = ["=1+1", "007", "1e5", "3.10", "1/2", "true", "<r>a</r>", "12345678901234567890", "a\tb\nc", "1850"]


@pytest.fixture(scope="module")
def run(demo_run):
    return bs.open_run(demo_run)


@pytest.fixture(scope="module")
def awkward(tiny):
    texts = [
        {"text": "A bank.", "note": one, "label": "theirs", "mixed": [1, "x", None][at % 3]}
        for at, one in enumerate(AWKWARD)
    ]
    return bs.embed(texts=texts, model=tiny)


def read_back(files):
    """The rows and the vectors."""
    file = files[0]
    if file.suffix == ".npz":
        arrays = dict(np.load(file))
        vectors = arrays.pop("vectors")
        return pd.DataFrame(arrays), vectors
    if file.suffix == ".npy":
        return pd.read_csv(files[1], keep_default_na=False), np.load(file)
    if file.suffix == ".tsv":
        return pd.read_csv(files[1], sep="\t", quoting=3, keep_default_na=False), np.loadtxt(file, np.float32)
    if file.suffix == ".parquet":
        return (rows := pd.read_parquet(file)), np.stack(rows.vector)
    if file.suffix == ".csv":
        rows = pd.read_csv(file, keep_default_na=False)
    else:
        rows = pd.read_excel(file, engine="calamine", keep_default_na=False)
    return rows, rows.filter(like="dim_").to_numpy(np.float32)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".npz", ".npy", ".tsv"])
def test_occurrences_come_back_whole_from_several_batches(run, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("bertspace.export.occurrences.BLOCK_USES", 10)
    words = ["pitch", "the river", "heron"]
    rows, vectors = read_back(run.export(tmp_path / f"uses{suffix}", word=words, layer=1))
    wanted = run.occurrences(words, layer=1, vectors=True)
    assert len(wanted) > 20 and wanted.token_count.max() > 1
    for name in ("left", "word", "right", "genre", "year", "document", "token_id", "segment", "position"):
        assert rows[name].tolist() == wanted[name].tolist()
    np.testing.assert_array_equal(vectors, np.stack(wanted.vector))


def test_labels_and_clusters_go_out_and_a_filled_in_export_comes_back(own_demo, tmp_path):
    run = bs.open_run(own_demo)
    (sheet,) = run.export(tmp_path / "bank.csv", word="bank", no_vectors=True)
    rows = pd.read_csv(sheet, dtype={"label": str})
    rows.loc[[0, 1, 20, 21], "label"] = ["river", "river", "money", "money"]
    rows.to_csv(sheet, index=False)
    run.label(sheet), run.senses("bank", clusters=2)
    run.export(sheet, word="bank", no_vectors=True, overwrite=True)
    wanted = run.sql("FROM senses LEFT JOIN labels USING (token_id) ORDER BY token_id")
    rows = pd.read_csv(sheet)
    assert rows.label.fillna("").tolist() == wanted.label.fillna("").tolist()
    assert rows.cluster.tolist() == wanted.sense.tolist() and (rows.label_source == "spread").sum() > 20
    run.label(sheet)
    assert (run.table("labels").source == "given").sum() == 4


def test_text_stays_text_in_a_spreadsheet(awkward, tmp_path):
    for suffix in (".csv", ".xlsx", ".parquet"):
        awkward.export(tmp_path / f"a{suffix}", word="bank", no_vectors=True)
    head, *cells = CalamineWorkbook.from_path(tmp_path / "a.xlsx").get_sheet_by_index(0).to_python()
    exact = pd.read_parquet(tmp_path / "a.parquet")
    assert (
        [row[head.index("note")] for row in cells]
        == exact.note.tolist()
        == awkward.occurrences("bank").note.tolist()
    )
    has_guard = pd.read_csv(tmp_path / "a.csv", dtype=str).note.str.startswith("'").tolist()
    assert has_guard == [True] * 6 + [False, True, False, False]
    assert exact["metadata.label"][0] == "theirs" and exact.label.isna().all()
    assert exact.mixed[:2].tolist() == ["1", "x"] and exact.text[0] == "A bank."
    _, metadata = awkward.export(tmp_path / "a.tsv", word="bank")
    assert [line.count("\t") for line in metadata.read_text().splitlines()] == [len(head) - 1] * 11


def test_every_csv_guards_a_cell_by_one_rule(awkward, command, tmp_path):
    query = "SELECT metadata ->> 'note' AS note FROM documents ORDER BY document_id"
    printed = io.StringIO(command("sql", awkward.path, query, "--format", "csv").out)
    run = awkward.save(tmp_path / "run")
    run.label(column="note", word="bank", no_spread=True)
    files = [
        printed,
        *run.export(tmp_path / "query.csv", query=query),
        *run.export(tmp_path / "a.csv", word="bank"),
    ]
    notes = [pd.read_csv(file, dtype=str).note.tolist() for file in files]
    labels = pd.read_csv(run.path / "given-labels.csv", dtype=str).label
    assert notes[0] == notes[1] == notes[2] and notes[0][:2] == ["'=1+1", "'007"]
    assert labels.tolist() == [" ".join(note.split()) for note in notes[0]]


@given(st.text("'=+-@ (.)01e/aé\t", max_size=6))
@example("true")
@example("'true")
def test_a_guard_can_always_be_taken_off(text):
    assert unguarded(guarded(text)) == text and not re.match(r"\s*[=@].*\w", guarded(text))


def test_dates_and_missing_values_keep_their_types_in_every_format(tiny, tmp_path):
    fields = {
        "day": ["03/04/2020", "01/02/1850", "NA"],
        "time": ["2020-03-15 16:05", None, "2021-01-02 03:04"],
        "year": ["1950", "NA", 1951.0],
        "spoken": [True, False, None],
    }
    run = bs.embed(texts=pd.DataFrame(fields | {"text": "A bank."}), model=tiny)
    days = [date(2020, 4, 3), date(1850, 2, 1), None]
    times = [datetime(2020, 3, 15, 16, 5), None, datetime(2021, 1, 2, 3, 4)]

    def export(suffix):
        return run.export(tmp_path / f"a{suffix}", word="bank", date_format="%d/%m/%Y")[-1]

    typed = pq.read_table(export(".parquet"), columns=list(fields)).to_pydict()
    assert typed == {"day": days, "time": times, "year": [1950, None, 1951], "spoken": [True, False, None]}
    texts = {name: ["" if value is None else str(value) for value in typed[name]] for name in fields}
    for suffix, separator in ((".csv", ","), (".tsv", "\t")):
        rows = pd.read_csv(export(suffix), sep=separator, dtype=str, keep_default_na=False)
        assert rows[list(fields)].to_dict("list") == texts
    sheet = CalamineWorkbook.from_path(export(".xlsx")).get_sheet_by_index(0).to_python()
    columns = {name: cells for name, *cells in zip(*sheet, strict=True)}
    assert columns["day"] == [days[0], "1850-02-01", ""] and columns["time"] == [times[0], "", times[2]]
    assert columns["year"] == [1950, "", 1951] and columns["spoken"] == [True, False, ""]
    arrays = np.load(export(".npz"))
    assert arrays["day"].tolist() == days and arrays["time"].tolist() == times
    np.testing.assert_array_equal(arrays["year"], [1950, np.nan, 1951])
    (file,) = run.export(tmp_path / "a.md", query="SELECT DATE '1850-02-01' AS day, NULL::INT AS year")
    assert "| 1850-02-01 |  |" in file.read_text()


def test_marked_targets_are_exported_by_default_and_by_their_lemma(tiny, tmp_path):
    texts = [
        {"text": f"The {word} shut.", "span": f"4:{4 + len(word)}", "lemma": "bank"}
        for word in ("bank", "banks")
    ]
    run = bs.embed(texts=texts, span_column="span", model=tiny)

    def words(**options):
        return pd.read_csv(run.export(tmp_path / "a.csv", overwrite=True, **options)[0]).word.tolist()

    assert words() == words(word="bank") == words(targets=True) == ["bank", "banks"]
    assert words(word="bank", key="word") == words(word="bank", unit="words") == ["bank"]
    assert words(unit="words", limit=2) == ["The", "bank"]
    (file,) = run.export(tmp_path / "a.md", word="bank", limit=1)
    assert "| The | bank | shut. |" in file.read_text()


def test_a_map_takes_bins_and_a_space(run, tmp_path):
    (file,) = run.export(tmp_path / "a.svg", word="bank", by="year", bins=[1910], space="centered", layer=1)
    drawn = file.read_text()
    assert "layer 1, centered" in drawn
    assert all(name in drawn for name in run.find("bank").groupby("year", bins=[1910]).names)


def test_a_long_side_is_cut_between_words(run, tmp_path):
    (file,) = run.export(tmp_path / "a.parquet", word="bank", limit=1, context=12)
    assert pd.read_parquet(file).text.tolist() == ["… the bank of the …"]


@pytest.mark.parametrize("suffix", [".vec", ".bin"])
def test_gensim_reads_the_centroids(run, tmp_path, suffix):
    def load(name, **options):
        (file,) = run.export(tmp_path / f"{name}{suffix}", layer=1, **options)
        return KeyedVectors.load_word2vec_format(file, binary=suffix == ".bin")

    pieces, types = load("pieces"), run.sql("FROM types WHERE NOT is_special ORDER BY count DESC, type_id")
    assert pieces.index_to_key == types.type.tolist()
    np.testing.assert_allclose(pieces["bank"], run.select(type="bank", layer=1).mean("token"), atol=1e-5)
    words = load("words", word=["heron", "the river"])
    np.testing.assert_allclose(
        words["the_river"], run.select(word="the river", layer=1).mean("token"), atol=1e-5
    )


def test_any_table_as_markdown_and_latex(command, sample_run, tmp_path):
    text = r"a|b *c* <i> [d](e) $5 & 10% \x_{1} --"
    query = [
        "--query",
        "SELECT $text AS t, 1850 AS year, -0.123456 AS x, NULL AS y",
        "--param",
        f"text={text}",
    ]
    for suffix in (".md", ".tex"):
        command("export", sample_run, "--out", tmp_path / f"a{suffix}", *query)
    html = MarkdownIt().enable("table").render((tmp_path / "a.md").read_text())
    assert pd.read_html(io.StringIO(html))[0].iloc[0, :3].tolist() == [text, 1850, "−0.123"]
    row = r"a\textbar{}b {*}c{*} \textless{}i\textgreater{} {[}d](e) "
    row += r"\$5 \& 10\% \textbackslash{}x\_\{1\} -{}- & 1850 & $-$0.123 &  \\"
    assert row in (tmp_path / "a.tex").read_text().splitlines()


@pytest.mark.report
def test_the_name_below_a_table_of_the_report_is_that_tables_alone(own_run, tmp_path):
    run = bs.open_run(own_run)
    run.geometry()
    names = re.findall(r"--table (\w+)", re.sub("<[^>]*>", "", run.report().read_text()))
    others = {*run.sql("SHOW TABLES").name, *named_queries()}
    assert len(names) == len(set(names) - others) > 5
    (file,) = run.export(tmp_path / "a.csv", table="report_geometry")
    assert "metric" in run.table("geometry") and "metric" not in pd.read_csv(file)


def test_a_table_of_the_run_a_named_query_and_one_of_the_report(sample_run, tmp_path):
    run = bs.open_run(sample_run)
    (file,) = run.export(tmp_path / "a.parquet", table="type_cohesion")
    pd.testing.assert_frame_equal(pd.read_parquet(file), run.table("type_cohesion"))
    (file,) = run.export(tmp_path / "b.csv", table="concordance", param=["word=bank", "limit=2"])
    assert len(pd.read_csv(file)) == 2
    (file,) = run.export(tmp_path / "c.md", table="report_beside_the_paper")
    mean = run.sql("SELECT avg(silhouette) AS mean FROM silhouettes WHERE layer = 2")["mean"][0]
    assert f"| Mean silhouette | {mean:.3f} |" in file.read_text() and "| 25.9% |" in file.read_text()


def test_figures_have_the_width_that_was_asked_for(sample_run, run, tmp_path):
    files = bs.open_run(sample_run).export(tmp_path / "paper.pdf", figure="all", width="8.5cm")
    assert tmp_path / "paper_silhouettes.pdf" in files
    for file in files:
        points = float(re.search(rb"/MediaBox \[ ?0 0 ([\d.]+)", file.read_bytes())[1])
        assert points == pytest.approx(8.5 / 2.54 * 72, abs=0.5)
    (file,) = run.export(tmp_path / "map.png", word="bank", colour="genre", width="4in")
    assert Image.open(file).width == 1200


def test_the_methods_name_the_revision_and_cite_what_the_bibliography_has(sample_run, tmp_path):
    run = bs.open_run(sample_run)
    text, entries = (run.export(tmp_path / name)[0].read_text() for name in ("methods.txt", "methods.bib"))
    assert f"revision {run.provenance['model']['revision']}" in text and "layers 0 and 2" in text
    cited = {
        name.lower() + year for name, year in re.findall(r"(\w+)(?: et al\.)?,? \(?((?:19|20)\d\d)\)", text)
    }
    assert cited == set(re.findall(r"@\w+\{(\w+),", entries)) == {"mickus2020", "rousseeuw1987"}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["a.doc"], "its name must end in one of .csv"),
        (["a.csv", "--word", "bankk"], "Similar words that do: bank"),
        (["a.csv", "--where", "false"], "No occurrence meets"),
        (["a.csv", "--where", "nonsense"], "--where 'nonsense'"),
        (["a.csv", "--layer", "7"], "7"),
        (["a.csv", "--width", "3in"], "--width does not apply to occurrences"),
        (["a.csv", "--table", "silhouettes"], "Not computed"),
        (["a.csv", "--table", "none"], "--table none"),
        (["a.csv", "--query", "SELECT error('late') FROM range(9)"], "late"),
        (["a.xlsx", "--query", "FROM range(1048576)"], "Excel holds 1,048,575 rows"),
        (["a.xlsx", "--query", "SELECT repeat('x', 40000) AS long"], "column 'long'"),
        (["a.tex", "--query", "FROM range(10001)"], "10,000 rows"),
        (["a.pdf", "--figure", "none"], "the figures of this run are"),
        (["a.pdf", "--word", "bank", "--width", "8"], "a number and its unit"),
    ],
)
def test_bad_input_is_named_and_leaves_no_file(command, demo_run, tmp_path, arguments, said):
    assert said in command("export", demo_run, "--out", tmp_path / arguments[0], *arguments[1:], status=2).err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("named", "beside"), [("a.npy", "a.csv"), ("a.tsv", "a.metadata.tsv")])
def test_only_the_file_that_was_named_is_replaced(run, tmp_path, named, beside):
    named, beside = tmp_path / named, tmp_path / beside
    run.export(named, word="bank", layer=1)
    with pytest.raises(bs.InputError, match=f"{named.name} exists"):
        run.export(named, word="bank")
    _, vectors = read_back(run.export(named, word="bank", layer=2, overwrite=True))
    np.testing.assert_array_equal(vectors, run.select(word="bank", layer=2))

    beside.write_text("a sheet that I filled in")
    before = named.read_bytes()
    with pytest.raises(bs.InputError, match=f"{beside.name} exists"):
        run.export(named, word="pitch", overwrite=True)
    assert beside.read_text() == "a sheet that I filled in" and named.read_bytes() == before
    assert set(tmp_path.iterdir()) == {named, beside}


def test_no_export_replaces_any_runs_labels_by_any_path(run, own_demo, tmp_path):
    other = bs.open_run(own_demo)
    other.label(column="genre", word="bank", no_spread=True)
    labels, history = own_demo / "given-labels.csv", own_demo / "given-labels-history.jsonl"
    history.touch()
    (tmp_path / "link.csv").symlink_to(labels)
    (tmp_path / "history.csv").symlink_to(history)
    (tmp_path / "hard.csv").hardlink_to(labels)
    (tmp_path / "folder").symlink_to(own_demo)
    before = labels.read_bytes(), history.read_bytes()
    names = ["link.csv", "history.csv", "hard.csv", "folder/given-labels.csv", "demo/given-labels.npy"]
    for name in [*names, "demo/absent/../given-labels.csv", "demo/GIVEN-LABELS.CSV"]:
        for exporter in (run, other):
            with pytest.raises(bs.InputError, match="where a run keeps its labels"):
                exporter.export(tmp_path / name, word="bank", overwrite=True)
    with pytest.raises(bs.InputError, match="where a run keeps its labels"):
        run.export(tmp_path / "a.csv", word="bank", performance_report=str(labels))
    assert (labels.read_bytes(), history.read_bytes()) == before

    labels.rename(tmp_path / "elsewhere.csv")
    labels.symlink_to(tmp_path / "elsewhere.csv")
    with pytest.raises(bs.InputError, match="where a run keeps its labels"):
        run.export(tmp_path / "elsewhere.csv", word="bank", overwrite=True)


def test_no_export_replaces_a_file_in_any_runs_folder(run, own_demo):
    (own_demo / "mine.csv").write_text("mine")
    for exporter in (run, bs.open_run(own_demo)):
        with pytest.raises(bs.InputError, match="a run's own folder"):
            exporter.export(own_demo / "mine.csv", word="bank", overwrite=True)


def test_clusters_are_those_of_the_layer_and_an_append_is_said_to_outdate_them(own_demo, tmp_path, capsys):
    run = bs.open_run(own_demo)
    run.senses("bank", layer=1, clusters=2), run.senses("bank", layer=2, clusters=4)
    for layer, shown in ((0, 2), (1, 1), (2, 2)):
        rows = pd.read_parquet(run.export(tmp_path / f"{layer}.parquet", word="bank", layer=layer)[0])
        wanted = run.sql("FROM senses WHERE layer = $layer ORDER BY token_id", layer=shown)
        assert rows.cluster.tolist() == wanted.sense.tolist() and set(rows.cluster_layer) == {shown}
        (drawn,) = run.export(tmp_path / f"{layer}.svg", word="bank", layer=layer, colour="cluster")
        assert f"<!-- layer {shown} -->" in drawn.read_text()
    run.label(name_cluster=["bank:1=one"])
    text = run.export(tmp_path / "methods.txt")[0].read_text()
    assert f"{(wanted.sense == 1).sum()} came from naming" in text and "accuracy" not in text
    run.append(texts=["One more bank."])
    capsys.readouterr()
    run.export(tmp_path / "later.csv", word="bank")
    assert "Stale, and not shown" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "said"), [("given-labels.csv", "keeps its labels"), ("tables/a.parquet", "a file of the run")]
)
def test_no_export_poses_as_a_file_of_the_run(own_run, name, said):
    with pytest.raises(bs.InputError, match=said):
        bs.open_run(own_run).export(own_run / name, query="SELECT 1")


def test_a_field_named_as_a_dimension_and_a_script_without_a_font(tiny, tmp_path, capsys):
    run = bs.embed(texts=[{"text": "A bank.", "dim_0": one} for one in ("𓀀", "b")], model=tiny)
    rows = pd.read_csv(run.export(tmp_path / "a.csv", word="bank")[0])
    assert rows["metadata.dim_0"].tolist() == ["𓀀", "b"] and rows.dim_0.dtype == float
    run.export(tmp_path / "a.png", word="bank", colour="dim_0")
    assert "drawn as boxes" in capsys.readouterr().err


def test_the_methods_name_the_periods_of_a_change(own_demo, tmp_path):
    run = bs.open_run(own_demo)
    run.change("bank", by="year", bins=[1915], min_count=3, permutations=0, show=0)
    first, second = run.sql("SELECT DISTINCT name, place FROM change_uses ORDER BY place").name
    assert f"by year ({first} and {second})" in run.export(tmp_path / "methods.txt")[0].read_text()
