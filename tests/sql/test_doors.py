"""A user's SQL has the same checks and the same answer through every door."""

import pytest

import bertspace as bs

YEARS = [1950, "1950.0", "NA", 900]


@pytest.fixture(scope="module")
def dated(tiny, tmp_path_factory):
    texts = [{"text": f"The bank shut at {hour}.", "year": str(year)} for hour, year in enumerate(YEARS)]
    return bs.embed(texts=texts, model=tiny, out=tmp_path_factory.mktemp("dated") / "run")


@pytest.fixture(scope="module")
def cased(tiny, tmp_path_factory):
    """A run of the tiny model with a tokenizer that keeps case."""
    from transformers import AutoModel, AutoTokenizer

    folder = tmp_path_factory.mktemp("cased")
    AutoModel.from_pretrained(tiny).save_pretrained(folder)
    AutoTokenizer.from_pretrained(tiny, do_lower_case=False).save_pretrained(folder)
    return bs.embed(texts=[{"text": "Bank on a bank by a bank.", "year": 1}], model=folder)


def test_a_misspelt_field_and_an_unused_parameter_are_refused_everywhere(dated, command, tmp_path):
    misspelt = "SELECT document_id AS token_id, metadata->>'yaer' FROM documents"
    for query, values, cause in ((misspelt, {}, "no field 'yaer'"), ("SELECT 1", {"x": 1}, "no \\$x")):
        with pytest.raises(bs.InputError, match=cause):
            dated.sql(query, **values)
        given = [f"{name}={value}" for name, value in values.items()]
        with pytest.raises(bs.InputError, match=cause):
            dated.export(out=tmp_path / "rows.csv", query=query, param=given)
        refused = command("sql", dated.path, query, *(f"--param={text}" for text in given), status=2)
        assert not refused.out
        assert cause.replace("\\", "") in refused.err
    with pytest.raises(bs.InputError, match="no field 'yaer'"):
        dated.mapp(query=misspelt)


def test_fields_are_typed_in_word_counts_and_in_a_view(dated):
    counts = dated.sql(name="word_counts", word="bank", field="YEAR").fillna("missing")
    assert list(zip(counts.value, counts["count"], strict=True)) == [("900", 1), ("1950", 2), ("missing", 1)]
    assert dated.sql("FROM document_fields WHERE year > 1000").document_id.tolist() == [0, 1]
    with dated.connect() as connection:
        assert connection.sql("SELECT count(year) FROM document_fields").fetchall() == [(3,)]


@pytest.mark.parametrize(("word", "count"), [("Bank", 1), ("bank", 2)])
def test_the_named_queries_keep_case_where_the_model_does(cased, word, count):
    assert len(cased.sql(name="concordance", word=word)) == len(cased.occurrences(word)) == count
    assert cased.sql(name="word_counts", word=word, field="year")["count"].tolist() == [count]
    assert cased.sql(name="frequent_words").set_index("word")["count"][word] == count
