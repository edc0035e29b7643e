"""The user's labels are never lost, moved to another use, or mixed with the model's guesses."""

import json
import random
import shutil
import stat
from pathlib import Path

import pandas as pd
import pytest
from small_runs import write_records

import bertspace as bs
from bertspace.analysis.label import edits
from bertspace.analysis.label.current import current_labels
from bertspace.analysis.label.history import carry_over
from bertspace.query.labels import given_digest

FILE, HISTORY = "given-labels.csv", "given-labels-history.jsonl"
PHRASES = [
    ("river", "fished from the muddy bank of the river"),
    ("money", "paid money into the bank for a loan"),
    ("river", "swam between the banks of the stream"),
    ("money", "owed two banks interest on a mortgage"),
]
RECORDS = [
    {"text": f"{who} {phrase} near the pitch.", "sense": sense}
    for who in [
        "She",
        "My uncle",
        "The old man",
        "A stranger",
        "The girl",
        "Our doctor",
        "Nobody",
        "His wife",
    ]
    for sense, phrase in PHRASES
]
LEMMA = "rtrim(lower(word), 's')"


@pytest.fixture(scope="module")
def embedded(tiny, tmp_path_factory):
    corpus = write_records(tmp_path_factory.mktemp("keeping") / "corpus.jsonl", RECORDS)
    run = bs.embed(corpus, corpus.with_name("run"), model=tiny, inputs="single", layers="1,2")
    run.space(), run.find("bank").origins  # saved once, for all its copies
    return run


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(embedded):
    return embedded.save("run")


def give(run, rows=slice(4), word="bank", **options):
    """Label some uses with their records' senses, and return the labels by token."""
    uses = run.occurrences(word)[rows].assign(label=lambda uses: uses.sense)
    uses[["token_id", "label"]].to_csv("new.csv", index=False)
    run.label("new.csv", **options)
    return dict(zip(uses.token_id, uses.label, strict=True))


def labels(run, source="given"):
    return dict(run.sql("SELECT token_id, label FROM labels WHERE source = $source", source=source).values)


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def spans(run, rows, word="bank"):
    return list(
        map(tuple, run.occurrences(word)[rows][["token_id", "word_start", "word_end"]].values.tolist())
    )


def test_every_earlier_state_can_be_brought_back(run, command):
    first = give(run)
    second = first | give(run, slice(4, 12))
    run.label(rename="river=shore")
    history = json.loads(command("label-history", "run", "--format", "json").out)
    counts = [[row[name] for name in ("change", "added", "changed", "removed", "labels")] for row in history]
    assert counts == [[1, 4, 0, 0, 4], [2, 8, 0, 0, 12], [3, 0, 6, 0, 12]]
    for number, state in ((1, first), (0, {}), (2, second)):
        command("label", "run", "--restore", number)
        assert labels(run) == state and bool(labels(run, "spread")) == bool(state)
    assert run.save("copy").label_history().labels.tolist() == [4, 12, 12, 4, 0, 12]
    assert "no change 7" in command("label", "run", "--restore", 7, status=2).err


def test_a_stale_editors_save_keeps_its_edits_and_the_later_labels(run, capsys):
    changed, deleted, *_ = wanted = give(run)
    in_editor = read(run.path / FILE)
    wanted |= give(run, slice(4, 12))
    in_editor.loc[0, "label"] = wanted[changed] = "edited"
    in_editor.drop(1).to_csv(run.path / FILE, index=False)
    del wanted[deleted]
    capsys.readouterr()
    run.label()
    assert labels(run) == wanted and len(read(run.path / FILE)) == 11
    said = capsys.readouterr().err
    assert "older or another copy" in said and "8 labels" in said and "--restore 2" in said


def test_no_door_gives_a_label_while_the_tables_are_behind_the_file(run, command, capsys):
    token, *_ = give(run)
    read(run.path / FILE).assign(label=["edited", "money", "river", "money"]).to_csv(
        run.path / FILE, index=False
    )
    where = "label = 'edited'"
    doors = [
        lambda: run.find("bank", where=where)["token_id"],
        lambda: run.find("bank").groupby("label")["edited"]["token_id"],
        lambda: run.select(word="bank", where=where).token_id.values,
        lambda: run.occurrences("bank", where=where).token_id,
        lambda: run.table("labels").query("label == 'edited'").token_id,
        lambda: run.sql(f"FROM given_labels WHERE {where}").token_id,
        lambda: pd.read_csv(run.export("all.csv", word="bank")[0]).query("label == 'edited'").token_id,
        lambda: pd.read_csv(run.export("sql.csv", query=f"FROM labels WHERE {where}")[0]).token_id,
    ]
    message = f"{FILE} has changed since"
    for door in [*doors, lambda: run.cohesion(by="label"), lambda: run.export("map.png", word="bank")]:
        with pytest.raises(bs.InputError, match=message):
            door()
    assert message in command("sql", "run", "FROM labels", status=2).err
    capsys.readouterr()
    frame = run.occurrences("bank")
    assert len(frame) == 16 and "label" not in frame and message in capsys.readouterr().err
    run.label()
    for door in doors:
        assert token in list(door())
    assert run.occurrences("bank").label[0] == "edited"


@pytest.mark.parametrize("asking", [["label", "run", "--word"], ["mapp", "--out", "run", "--labelled"]])
def test_no_sheet_replaces_a_runs_labels_or_their_history(run, embedded, command, asking):
    give(run)
    unlabelled = embedded.save("other").path
    kept = {file: file.read_bytes() for file in (run.path / FILE, run.path / HISTORY)}
    Path("link.csv").symlink_to(run.path / HISTORY)
    Path("hard.csv").hardlink_to(run.path / FILE)
    for sheet in (*kept, "link.csv", "hard.csv"):
        assert str(sheet) in command(*asking, "bank", "--sheet", sheet, status=2).err
    for sheet in (unlabelled / FILE, unlabelled / FILE.upper()):
        assert "keeps its labels" in command(*asking, "bank", "--sheet", sheet, status=2).err
    assert {file: file.read_bytes() for file in kept} == kept and not (unlabelled / FILE).exists()


def test_an_editor_that_stays_open_can_take_its_edit_back(run):
    wanted, in_editor = give(run), read(run.path / FILE)
    in_editor[1:].to_csv(run.path / FILE, index=False)
    assert len(run.label().table("given_labels")) == 3
    in_editor.to_csv(run.path / FILE, index=False)
    run.label()
    assert labels(run) == wanted and run.label_history().labels.tolist() == [4, 3, 4]


@pytest.mark.parametrize("mishap", [Path.unlink, lambda file: file.write_bytes(b"")])
def test_a_deleted_or_emptied_file_loses_nothing(run, capsys, mishap):
    wanted = give(run)
    mishap(run.path / FILE)
    wanted |= give(run, slice(4, 5))
    assert labels(run) == wanted and len(read(run.path / FILE)) == 5
    assert "put 4 labels right again" in capsys.readouterr().err


def test_the_users_columns_are_kept_as_typed(run):
    give(run)
    rows = read(run.path / FILE).assign(empty="")
    rows.insert(1, "note", ["007", "=A1", 'sure, "very"', "'tis"])
    rows.to_csv(run.path / FILE, index=False)
    edits.give_label(run._stored, spans(run, slice(1)), "other")
    edits.remove_labels(run._stored, spans(run, slice(1, 2)))
    give(run, slice(4, 5))
    after = read(run.path / FILE)
    assert list(after.columns) == list(rows.columns) and after.note.tolist() == [*rows.note, ""]
    assert after.label.tolist() == ["other", "", "river", "money", "river"] and len(labels(run)) == 4


def test_rows_that_disagree_are_refused(run):
    give(run)
    rows = read(run.path / FILE)
    pd.concat([rows, rows[:1].assign(label="other")]).to_csv(run.path / FILE, index=False)
    before = (run.path / FILE).read_bytes()
    with pytest.raises(bs.InputError, match="line 6.*'other'.*line 2.*'river'"):
        give(run, slice(4, 5))
    assert (run.path / FILE).read_bytes() == before


def test_the_history_is_as_private_as_the_labels(run):
    give(run)
    (run.path / FILE).chmod(0o600)
    give(run, slice(4, 5))
    (run.path / FILE).unlink()
    run.label()
    assert [stat.S_IMODE((run.path / name).stat().st_mode) for name in (FILE, HISTORY)] == [0o600, 0o600]


def test_changes_to_different_cells_never_clash():
    generator = random.Random(0)
    for _ in range(100):
        base = {row: {"label": "a", "note": "a"} for row in range(5)}
        ours, theirs, both = ({row: dict(cells) for row, cells in base.items()} for _ in range(3))
        for row in base:
            for name in ("label", "note"):
                generator.choice([ours, theirs])[row][name] = both[row][name] = generator.choice("abc")
        assert carry_over(base, theirs, ours, insist=False) == (both, [])
        assert carry_over(theirs, base, both, insist=False) == (ours, [])


def as_release_1_1(run, **settings):
    """Leave the file and the manifests as release 1.1 wrote them."""
    (run.path / HISTORY).unlink()
    rows = read(run.path / FILE)[["label", "word", "source", "start", "end", "copy", "text"]]
    rows.to_csv(run.path / FILE, index=False)
    given, spread = (run.path / "tables" / name for name in ("given_labels.json", "labels.json"))
    options = {"layers": [run.layers[-1]], "space": "raw", "unit": None, "key": None} | settings
    options["file"] = given_digest(run._stored.location)
    given.write_text(json.dumps(json.loads(given.read_text()) | {"options": options}))
    needs = {"given_labels": run._stored.results()["given_labels"].identity}
    spread.write_text(
        json.dumps(json.loads(spread.read_text()) | {"options": {"label_all": True}, "needs": needs})
    )


@pytest.mark.parametrize(("layer", "space"), [(1, "centered"), (2, "raw")])
def test_labels_of_release_1_1_keep_their_settings(run, layer, space):
    wanted = give(run, key=LEMMA, layer=[layer], space=space, label_all=True)
    guesses = labels(run, "spread")
    as_release_1_1(run, key=LEMMA, layers=[layer], space=space)
    in_editor = (run.path / FILE).read_bytes()
    run.export("bank.csv", word="bank", no_vectors=True)
    assert (run.path / FILE).read_bytes() == in_editor and not (run.path / HISTORY).exists()
    run.label()
    assert labels(run) == wanted and labels(run, "spread") == guesses and len(guesses) == 28
    assert run.table("labelled_words")[["layer", "space"]].values.tolist() == [[layer, space]]
    run.label(rename="river=shore")
    wanted = labels(run)
    (run.path / FILE).write_bytes(in_editor)
    run.label()
    assert labels(run) == wanted and len(labels(run, "spread")) == 28


def given_by(run, column):
    uses = run.occurrences("bank", where="label_source = 'given'")
    return dict(zip(uses[column], map(labels(run).get, uses.token_id), strict=True))


@pytest.mark.parametrize("is_old", [False, True])
def test_a_repeated_sentence_keeps_its_labels_when_the_files_change_order(tiny, is_old):
    for name in ("a.txt", "b.txt"):
        Path(name).write_text("He went to the bank.")
    run = bs.embed(["a.txt", "b.txt"], "run", model=tiny)
    run.occurrences("bank").assign(label=["river", "money"]).to_csv("uses.csv")
    run.label("uses.csv")
    if is_old:
        as_release_1_1(run)
    run = bs.embed(["b.txt", "a.txt"], "run", model=tiny, overwrite=True)
    run.label()
    assert run.occurrences("bank").document.tolist() == ["b.txt", "a.txt"]
    assert given_by(run, "document") == {"a.txt": "river", "b.txt": "money"}
    with pytest.raises(bs.InputError, match="`document` does not fit"):
        run.label("uses.csv")
    run = bs.embed("b.txt", "run", model=tiny, overwrite=True)
    assert "only in other places" in run.label().notes[0] and given_by(run, "document") == {"b.txt": "money"}
    assert run.label_history().labels.tolist()[-1] == 2


def test_a_repeated_record_is_known_by_its_metadata(tiny):
    records = [{"text": "He went to the bank.", "sense": sense} for sense in ("river", "money")]
    run = bs.embed(texts=records, out="run", model=tiny)
    give(run)
    run.export("bank.csv", word="bank", no_vectors=True)
    run = bs.embed(texts=records[::-1], out="run", model=tiny, overwrite=True)
    run.label()
    assert given_by(run, "sense") == {"river": "river", "money": "money"}
    with pytest.raises(bs.InputError, match="`sense` does not fit"):
        run.label("bank.csv")


def test_an_export_of_another_run_is_refused(tiny):
    first, second = (bs.embed(texts=[f"The bank was {end}."], model=tiny) for end in ("steep", "shut"))
    assert first.occurrences("bank").token_id[0] == second.occurrences("bank").token_id[0]
    first.export("bank.csv", word="bank", no_vectors=True)
    read("bank.csv").assign(label="river").to_csv("bank.csv", index=False)
    with pytest.raises(bs.InputError, match="line 2.*another run"):
        second.label("bank.csv")
    assert second.label_history().empty


def test_an_export_gives_back_only_what_was_changed_or_confirmed(run):
    wanted = give(run, label_all=True)
    run.export("bank.csv", word="bank", no_vectors=True)
    rows = read("bank.csv")
    rows.loc[4, "label"], rows.loc[5, "label_source"], rows.loc[6, "label"] = "other", "given", "(none)"
    rows.to_csv("bank.csv", index=False)
    wanted = {token: {"river": "money", "money": "river"}[label] for token, label in wanted.items()}
    wanted |= {int(rows.token_id[at]): rows.label[at] for at in (4, 5)}
    # The guesses change meanwhile, and those in the export are still not the user's.
    run.label(rename=["river=money", "money=river"])
    run.label("bank.csv", label_all=True)
    assert labels(run) == wanted and len(run.table("given_labels")) == 6
    run.label(word="bank", layer=[1], label_all=True)
    assert set(rows.token_id.astype(int)) - set(run.table("labels").token_id) == {int(rows.token_id[6])}


def test_guesses_in_the_table_of_labels_stay_guesses(run):
    wanted, rows = give(run, label_all=True), run.table("labels").sort_values("token_id", ignore_index=True)
    rows.loc[7, "label"] = wanted[rows.token_id[7]] = "other"
    rows.to_csv("table.csv", index=False)
    run.label("table.csv")
    assert labels(run) == wanted and len(run.table("given_labels")) == 5
    with pytest.raises(bs.InputError, match="guesses"):
        run.label(column="label", word="bank")


def test_renaming_and_merging_leave_the_sources_alone(run, command):
    given = give(run, slice(6), label_all=True)
    guesses, others = labels(run, "spread"), give(run, word="pitch", no_spread=True)
    command("label", "run", "--rename", "river=a=b", "--word", "bank")
    renamed = {"river": "a=b", "money": "money"}
    assert labels(run) == {token: renamed[label] for token, label in given.items()} | others
    assert labels(run, "spread") == {token: renamed[label] for token, label in guesses.items()}
    assert "merged" in command("label", "run", "--rename", "a=b=money").err
    assert labels(run) == dict.fromkeys(given, "money") | others
    assert "no label 'absent'" in command("label", "run", "--rename", "absent=x", status=2).err


def test_each_word_keeps_its_own_settings(run):
    give(run, key=LEMMA, layer=[1], space="centered", label_all=True)
    guesses = labels(run, "spread")
    assert guesses.keys() > set(run.occurrences("banks").token_id)
    give(run, word="pitch", no_spread=True)
    give(run, word="near")
    run.label()
    words = run.table("labelled_words")[["word", "layer", "space", "occurrences"]]
    assert words.values.tolist() == [["bank", 1, "centered", 32], ["near", 2, "standardized", 32]]
    assert labels(run, "spread").items() >= guesses.items()
    give(run, slice(1), word="banks")
    words = run.table("labelled_words").set_index("word")
    assert words.given.to_dict() == {"bank": 5, "near": 4} and words.spread["bank"] == 27
    assert "pitch" in run.label(word="pitch").table("labelled_words").word.values


def test_a_sheet_comes_back_with_its_key(tiny):
    lines = [("saw", "see"), ("sees", "see"), ("seen", "see"), ("saw", "saw"), ("see", "see")]
    sentences = [[(f"w{at}", "w"), pair] for at, pair in enumerate(lines)]
    rows = (
        ["\t".join([str(at), *pair, *"_" * 7]) for at, pair in enumerate(words, 1)] for words in sentences
    )
    Path("a.conllu").write_text("".join("\n".join(lines) + "\n\n" for lines in rows))
    run = bs.embed("a.conllu", "run", model=tiny)
    run.label(sheet="sheet.csv", word="see", key="lemma", size=2)
    sheet = read("sheet.csv").assign(label=["a", "b"])
    sheet.assign(spread_key="(SELECT 1)").to_csv("sql.csv", index=False)
    with pytest.raises(bs.InputError, match="SQL"):
        run.label("sql.csv")
    sheet.to_csv("sheet.csv", index=False)
    words = run.label("sheet.csv", label_all=True).table("labelled_words")
    assert words[["word", "given", "spread"]].values.tolist() == [["see", 2, 2]]


@pytest.mark.parametrize("is_old", [False, True])
def test_appended_targets_hide_no_label(run, is_old):
    wanted = give(run)
    if is_old:
        as_release_1_1(run)
    write_records(Path("marked.jsonl"), [{"text": "Two banks shut.", "span": "4:9", "lemma": "bank"}])
    run.append("marked.jsonl", span_column="span")
    assert not run.label().notes and labels(run) == wanted
    pd.DataFrame({"token_id": run.table("targets").token_start, "label": "x"}).to_csv("x.csv", index=False)
    words = run.label("x.csv").table("labelled_words")
    assert words[["word", "occurrences"]].values.tolist() == [["bank", 16], ["bank (targets by lemma)", 1]]


def test_edits_show_at_once_and_can_be_undone_and_redone(run):
    stored, uses = run._stored, spans(run, slice(None))
    edits.give_label(stored, spans(run, slice(3), "pitch"), "field")
    edits.give_label(stored, uses[0:6:2], "river")
    last = edits.give_label(stored, uses[1:6:2], "money")
    spread = edits.spread_words(stored, [uses[9][0]])
    assert run.label(tables_only=True).table("labelled_words").word.tolist() == ["bank"]
    wrong, right = [use for use in uses if use[0] in labels(run, "spread")][:2]
    edits.remove_labels(stored, [wrong])
    assert edits.confirm_guesses(stored, [right, uses[0]]).count == 1
    shown = current_labels(stored)
    assert wrong[0] not in shown and shown[right[0]].source == "given"
    undone = edits.undo(stored, last.number)
    assert (undone.words, undone.count) == (("bank",), 3) and uses[1][0] not in current_labels(stored)
    edits.undo(stored, undone.number)
    assert current_labels(stored) == shown
    run.label(tables_only=True)
    assert wrong[0] not in run.table("labels").token_id.values
    edits.undo(stored, spread.number)
    assert {label.source for label in current_labels(stored).values()} == {"given"}
    assert len(run.label(tables_only=True).table("labels")) == 10


def test_another_runs_file_in_this_folder_takes_nothing_away(run, embedded):
    other = embedded.save("other")
    wanted = give(run) | give(other, slice(4, 6))
    shutil.copy(other.path / FILE, run.path / FILE)
    run.label()
    assert labels(run) == wanted


def give_as(run, names, **options):
    uses = run.occurrences("bank")[: len(names)].assign(label=names)
    uses[["token_id", "label"]].to_csv("new.csv", index=False)
    run.label("new.csv", **options)
    return dict(zip(uses.token_id, names, strict=True))


def test_numbered_guesses_that_pandas_saves_as_floats_stay_guesses(run):
    wanted = give_as(run, ["0", "1", "0", "1"], label_all=True)
    run.export("bank.csv", word="bank", no_vectors=True)
    rows = pd.read_csv("bank.csv").astype({"label": float})
    rows.loc[5, "label"] = 1 - rows.label[5]
    rows.loc[6:, "label"] = rows.label[6:].where(rows.index[6:] % 2 == 0)
    rows.to_csv("bank.csv")
    run.label("bank.csv")
    assert labels(run) == wanted | {rows.token_id[5]: str(int(rows.label[5]))}
    rows.dropna(subset="label").astype({"label": int}).to_csv("bank.csv")
    run.label("bank.csv")
    assert len(labels(run)) == 5


def test_an_unchanged_export_undoes_no_later_change(run, embedded):
    first = give(run)
    run.export("bank.csv", word="bank", no_vectors=True)
    wanted = first | give_as(run, ["shore", "(none)"])
    run.label("bank.csv")
    assert labels(run) == {token: label for token, label in wanted.items() if label != "(none)"}
    unlabelled = embedded.save("unlabelled")
    unlabelled.label("bank.csv")
    assert labels(unlabelled) == first


def test_what_pandas_retypes_or_drops_in_the_file_is_no_edit(run):
    wanted = give_as(run, ["0", "1", "None", "NA"], layer=[1], label_all=True)
    with edits.editing(run._stored, [token := int(run.occurrences("bank").token_id[9])]) as editor:
        editor.set_label(editor.placement.labelled_anchor(token), "1", "spread")
    run.label()
    before = run.table("labels")
    dropped = ["source", "spread_layers", "spread_to", "sentence_place"]
    pd.read_csv(run.path / FILE).drop(columns=dropped).to_csv(run.path / FILE, index=False)
    run.label()
    assert labels(run) == wanted and run.table("labels").equals(before)


def test_a_file_that_lost_a_repeated_sentences_place_moves_no_label(tiny):
    run = bs.embed(texts=[{"text": "He went to the bank.", "sense": s} for s in "ab"], out="run", model=tiny)
    give(run, slice(1, 2))
    read(run.path / FILE).drop(columns=["copy", "sentence_place"]).to_csv(run.path / FILE, index=False)
    with pytest.raises(bs.InputError, match="line 2: the corpus repeats"):
        run.label()


def test_an_export_that_lost_some_columns_keeps_its_guesses_apart(run):
    wanted = give(run, label_all=True)
    run.export("bank.csv", word="bank", no_vectors=True)
    rows = read("bank.csv")
    with_a_corpus_span = rows.assign(start=0, end=3, text=rows.left + rows.word + rows.right)
    for kept in (rows[["token_id", "label", "confidence"]], with_a_corpus_span.drop(columns="label_source")):
        kept.to_csv("fewer.csv", index=False)
        run.label("fewer.csv")
        assert labels(run) == wanted
