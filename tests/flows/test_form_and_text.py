"""What is typed into the form, and what is written into an artifact."""

from html import escape

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from prefect.utilities.names import generate_slug
from reported import MARKDOWN

from bertspace import InputError
from bertspace.flows.artifact import code, prose
from bertspace.flows.form import as_meant, is_made_up

MARKED_UP = st.lists(
    st.sampled_from([*"\\`*_[]()<>&~|#!-+=.: a1", "<b>", "&amp;", "[a](b)", "    ", "```"]), min_size=1
).map("".join)


@given(MARKED_UP.filter(str.strip))
@example("1. a")
@example("- a")
@example("---")
def test_markdown_shows_any_text_as_it_is(text):
    assert MARKDOWN.render(prose(text)) == f"<p>{escape(text.strip())}</p>\n"
    assert f"<td>{escape(text.strip())}</td>" in MARKDOWN.render(f"| a |\n|---|\n| {prose(text)} |")
    assert MARKDOWN.render(f"Run {code(text)}") == f"<p>Run <code>{escape(text)}</code></p>\n"


def test_control_characters_and_bytes_that_are_not_utf_8_are_written_out():
    assert MARKDOWN.render(prose("a\n\n# b\x1b[0m\udce9")) == "<p>a\\n\\n# b\\x1b[0m\ufffd</p>\n"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ({"out": "runs/a b \n", "model": "\nbert\r\n"}, {"out": "runs/a b", "model": "bert"}),
        ({"corpus": ["a.txt\nb c.txt\n", "\n", "d"]}, {"corpus": ["a.txt", "b c.txt", "d"]}),
        (
            {"out": " runs/a b ", "corpus": ["a.txt ", " "], "where": " "},
            {"out": "runs/a b", "corpus": ["a.txt"]},
        ),
        ({"model": "\n", "limit": None, "layers": [0, 2]}, {"limit": None, "layers": [0, 2]}),
        ({"query": "SELECT 1 -- one\nFROM t\n"}, {"query": "SELECT 1 -- one\nFROM t"}),
    ],
)
def test_spaces_and_enter_in_a_box_change_nothing(typed, meant):
    assert as_meant(typed) == meant


@pytest.mark.parametrize("out", ["runs/\nbooks", "\n"])
def test_a_folder_is_on_one_line(out):
    with pytest.raises(InputError, match="give one folder or URL"):
        as_meant({"out": out})


def test_prefects_names_for_a_run_are_told_from_a_users():
    assert all(is_made_up(generate_slug(2)) for _ in range(200))
    assert is_made_up("Rustic-Zebra") and is_made_up("Small-Ox")
    assert not any(
        map(is_made_up, ["emma-large", "second-try", "Emma-Base", "Small-corpus", "otter", "a-b-c"])
    )
