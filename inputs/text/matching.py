"""The one rule by which a word that a user names matches a word in a text, and users' lists of words."""

import os
import unicodedata
from pathlib import Path

from ...errors import InputError
from ...wording import clean
from .decoding import Note, numbered_lines, open_text

# Typesetting, and not spelling: a reader sees the same word with or without it.
UNSEEN = (
    "\u00ad\u061c\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e"
    "\u2060\u2066\u2067\u2068\u2069\ufeff"
)
SAME_AS = {
    **dict.fromkeys(UNSEEN, ""),
    **dict.fromkeys("’‘ʼ", "'"),
    **dict.fromkeys("\u2010\u2011", "-"),
    "ﬀ": "ff",
    "ﬁ": "fi",
    "ﬂ": "fl",
    "ﬃ": "ffi",
    "ﬄ": "ffl",
    "ﬅ": "st",
    "ﬆ": "st",
    "ĳ": "ij",
    "Ĳ": "IJ",
}
_SAME_AS = str.maketrans(SAME_AS)
# Unicode has no space above the ideographic one.
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))


def match_key(text: str, *, fold_case: bool) -> str:
    """Return a word without its typesetting and, with `fold_case`, its case. Words with one key match."""
    key = clean(text.translate(_SAME_AS))
    if not fold_case:
        return key
    # Letter by letter, as SQL does it: Python would give İ a second character, and Σ a form by its place.
    # Some accents compose only with the small letter, as in ǰ.
    return unicodedata.normalize("NFC", key.replace("İ", "i").lower().replace("ς", "σ"))


def match_key_macro() -> str:
    """Return the SQL statement that gives DuckDB the function `match_key`."""
    key = text = "phrase::VARCHAR"
    for same in dict.fromkeys(SAME_AS.values()):
        characters = "".join(letter for letter in SAME_AS if SAME_AS[letter] == same)
        key = f"regexp_replace({key}, '{any_of(characters)}', $${same}$$, 'g')"
    key = f"trim(regexp_replace({key}, '{any_of(_SPACES)}+', ' ', 'g'), ' ')"
    # Most text has nothing to replace, and one search shows that.
    changes = any_of("".join(SAME_AS) + _SPACES.replace(" ", "")) + "|^ |  | $"
    key = f"nfc_normalize(CASE WHEN regexp_matches({text}, '{changes}') THEN {key} ELSE {text} END)"
    key = f"CASE WHEN fold_case THEN nfc_normalize(replace(lower({key}), 'ς', 'σ')) ELSE {key} END"
    return f"CREATE OR REPLACE MACRO match_key(phrase, fold_case := true) AS {key};\n"


def any_of(characters: str) -> str:
    """Return a class for DuckDB's regular expressions, with no character that an editor would hide."""
    return "[" + "".join(f"\\x{{{ord(character):x}}}" for character in characters) + "]"


# Words that a user lists, in a file of one a line or in a dictionary.


def spelling_key(word: str) -> str:
    """Return a word's key in a model's vocabulary, where a lone ligature or curly apostrophe is a piece."""
    return match_key(word, fold_case=False) if len(word) > 1 else word


def read_word_list(path: str, encoding: str | None = None, note: Note | None = None) -> tuple[str, ...]:
    """Return the distinct words of a file that has one a line, in their order there."""
    file = Path(os.path.expanduser(path))
    words: dict[str, None] = {}
    with open_text(file, encoding, note) as text:
        for number, line in numbered_lines(text, file):
            word = clean(line)
            if " " in word:
                raise InputError(f"{file}, line {number}: expected one word a line, but found {word[:60]!r}.")
            if word:
                words[word] = None
    if not words:
        raise InputError(f"{file}: the file has no words.")
    return tuple(words)
