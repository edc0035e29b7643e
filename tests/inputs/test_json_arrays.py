"""JSON arrays, and texts in nested fields."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from readings import reading, reading_of

from bertspace import InputError
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.readers import records as reader

VALUES = st.recursive(
    st.none() | st.integers() | st.text('[]{},"\\\n é', max_size=6),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text("ab]", max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(max_examples=60)
@given(
    st.lists(st.dictionaries(st.sampled_from("abc"), VALUES), max_size=5),
    st.sampled_from([None, 1]),
    st.integers(1, 30),
    st.booleans(),
)
def test_streaming_gives_what_the_json_module_does(tmp_path_factory, records, indent, block, as_array):
    path = tmp_path_factory.getbasetemp() / "streamed.json"
    parts = [records] if as_array else records
    path.write_text("\n".join(json.dumps(one, indent=indent) for one in parts) + "\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "_BLOCK", block)
        found = reader.json_records(path, ReadOptions(encoding="utf-8"), print)
        assert [dict(zip(columns, values, strict=True)) for _, columns, values in found] == records


POSTS = [{"id": 1, "post": {"body": "Owls hunt.", "lang": "en"}}, {"id": 2, "post": None}]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.parquet"])
def test_a_dotted_path_names_a_nested_text(tmp_path, name):
    (tmp_path / "a.json").write_text(json.dumps(POSTS))
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, POSTS)))
    pq.write_table(pa.Table.from_pylist(POSTS), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="The columns are: 'id', 'post.body', 'post.lang'"):
        reading(tmp_path / name)
    found = reading(tmp_path / name, text_column="post.body")
    assert (found.texts, found.metadata) == (["Owls hunt."], [{"id": 1, "post": {"lang": "en"}}])
    assert "1 record has no text" in found.notes[0]


def test_a_list_on_the_path_gives_a_record_for_each_item(tmp_path):
    turns = [{"id": "a", "says": "Owls hunt."}, {"id": "b", "says": "Mice hide."}]
    content = json.dumps({"id": 7, "data": [{"topic": "night", "turns": turns}]}, indent=2)
    found = reading_of(tmp_path, "a.json", content, text_column="data.turns.says")
    assert found.texts == ["Owls hunt.", "Mice hide."]
    assert found.metadata == [{"id": 7, "topic": "night", "data.id": one} for one in "ab"]
    assert reading(tmp_path / "a.json", text_column="data.0.turns.1.says").texts == ["Mice hide."]


def test_a_column_with_a_dot_in_its_name_comes_first(tmp_path):
    content = '[{"a.b": "Owls hunt.", "a": {"b": "Mice hide."}}]'
    assert reading_of(tmp_path, "a.json", content, text_column="a.b").texts == ["Owls hunt."]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"text": "Go."},\n{"text": "Stop."}\n', "line 3: not valid JSON .it is cut short"),
        ('[{"text": "Go."},\n{"text":\nStop}]', "line 3: not valid JSON"),
        ('[{"text": "Go."},\n["Stop."]]', 'line 2: ."Stop.". is not a JSON object'),
        ("[]", "has no records"),
        ("[" * 100_000, "line 1: not valid JSON"),
    ],
    ids=["cut", "bare", "list", "empty", "deep"],
)
def test_faults_are_refused_with_their_line(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"a.json.*{cause}"):
        reading_of(tmp_path, "a.json", content)


def test_a_record_past_the_limit_is_refused_before_the_rest_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_RECORD", 1000)
    monkeypatch.setattr(reader, "_BLOCK", 100)
    with pytest.raises(InputError, match="longer than the limit of 1,000"):
        reading_of(tmp_path, "a.json", json.dumps([{"text": "Go. " * 1000}]))
