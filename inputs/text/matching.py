"""The one rule by which a word that a user names matches a word in a text, and users' lists of words."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import chain, groupby
from pathlib import Path

from ...errors import InputError
from ...wording import clean
from .decoding import Note, numbered_lines, open_text

# Typesetting, and not spelling: a reader sees the same word with or without it.
UNSEEN = (
    "\u00ad\u061c\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e"
    "\u2060\u2066\u2067\u2068\u2069\ufeff"
)
# The Arabic tatweel, which stretches a word, and the selectors that choose among a character's glyphs.
_ORNAMENTS = "\u0640" + "".join(map(chr, chain(range(0xFE00, 0xFE10), range(0xE0100, 0xE01F0))))
# Characters that are only a shape of others. Unicode's compatibility normalisation (NFKC) says of which.
# It is not applied to the rest, where it would make m² equal to m2.
_SHAPES = chain(
    map(ord, "ſẛĳĲǄǅǆǇǈǉǊǋǌ"),
    range(0xFF01, 0xFFEF),  # full-width and half-width characters
    range(0xFB00, 0xFE00),  # ligatures, and Hebrew and Arabic presentation forms
    range(0xFE70, 0xFEFD),  # more Arabic forms
    range(0x2F00, 0x2FD6),  # radicals, which text from a PDF has for Chinese characters
)
_PLAIN = {chr(code): unicodedata.normalize("NFKC", chr(code)).replace("\u0640", "") for code in _SHAPES}
SAME_AS = {
    **dict.fromkeys(UNSEEN + _ORNAMENTS, ""),
    **dict.fromkeys("’‘ʼ", "'"),
    **dict.fromkeys("\u2010\u2011", "-"),
    **{shape: plain for shape, plain in _PLAIN.items() if plain != shape and " " not in plain},
}
# Unicode's simple case folding is lower case, and then these, such as ς to σ. They all lie below U+2000.
# Full folding would turn one letter into two, and so Maße into Masse, or χώρᾳ into χώραι.
_FOLDS = {
    letter: letter.casefold()
    for letter in map(chr, range(0x2000))
    if len(letter.casefold()) == 1 and letter == letter.lower() != letter.casefold().lower()
}
_SAME_AS_TABLE, _FOLDS_TABLE = str.maketrans(SAME_AS), str.maketrans(_FOLDS)
# Unicode has no space above the ideographic one.
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
# Of the letters i and ı together, ı is about a third in Turkish.
_DOTLESS_SHARE = 0.2
_LAST_SIGMA = "([ΐ-ώἀ-ῼ])σ( |$)"


def match_key(text: str, *, fold_case: bool, turkic: bool = False) -> str:
    """Return a word without its typesetting and, with `fold_case`, its case. Words with one key match.

    With `turkic`, the small letter of I is ı, as in Turkish. That of İ is always i.
    """
    key = clean(text.translate(_SAME_AS_TABLE))
    if not fold_case:
        return key
    if turkic:
        key = key.replace("I", "ı")
    # Some accents compose only with the small letter, as in ǰ.
    return unicodedata.normalize("NFC", key.replace("İ", "i").lower().translate(_FOLDS_TABLE))


def is_turkic_text(language: str, fold_case: bool, texts: Callable[[], Iterable[tuple[str, int]]]) -> bool:
    """Whether a corpus's I is the capital of ı, and not of i.

    It is in Turkish. In an unnamed language whose case is folded, it is if ı is about as common as there.
    Only then is `texts` called, for pieces of the corpus in lower case and how often each occurs.
    """
    language = language.strip().lower()
    if language not in ("other", "und") or not fold_case:
        return language in ("turkish", "tr")
    counted = list(texts())
    dotless, dotted = (sum(text.count(letter) * count for text, count in counted) for letter in "ıi")
    return dotless > _DOTLESS_SHARE * (dotless + dotted)


def name_of_key(key: str) -> str:
    """Spell a key whose case is folded as a reader would: a Greek word ends in ς."""
    return re.sub(_LAST_SIGMA, r"\1ς\2", key)


def match_key_macro(*, turkic: bool = False) -> str:
    """Return the SQL statements that give DuckDB `match_key`, and `word_name` for `name_of_key` of it."""
    text = "phrase::VARCHAR"
    dropped = "".join(character for character, same in SAME_AS.items() if not same)
    replaced = {character: same for character, same in SAME_AS.items() if same}
    # DuckDB has no NFKC. What a character stands for is read from a text of cells of equal width.
    width = max(map(len, replaced.values()))
    cells = "".join(same.ljust(width) for same in replaced.values()).replace("'", "''")
    same = f"rtrim(substr('{cells}', (instr('{''.join(replaced)}', letter) - 1) * {width} + 1, {width}), ' ')"
    letters = f"string_split(regexp_replace({text}, '{any_of(dropped)}', '', 'g'), '')"
    each = f"CASE WHEN regexp_matches(letter, '{any_of(''.join(replaced))}') THEN {same} ELSE letter END"
    plain = f"array_to_string(list_transform({letters}, lambda letter: {each}), '')"
    plain = f"nfc_normalize(trim(regexp_replace({plain}, '{any_of(_SPACES)}+', ' ', 'g'), ' '))"
    lower = "lower(replace({}, 'I', 'ı'))" if turkic else "lower({})"
    folded = f"translate({lower.format('plain')}, '{''.join(_FOLDS)}', '{''.join(_FOLDS.values())}')"
    # The list of one item names `plain`, which is long: DuckDB binds each copy anew in every query.
    changed = f"list_transform([{plain}], lambda plain: if(fold_case, nfc_normalize({folded}), plain))[1]"
    # Most text has nothing to replace, and one search shows that.
    changes = any_of("".join([*SAME_AS, *_FOLDS, _SPACES.replace(" ", "")])) + "|^ |  | $"
    composed = f"nfc_normalize({text})"
    key = (
        f"CASE WHEN regexp_matches({text}, '{changes}') THEN {changed} "
        f"WHEN fold_case THEN nfc_normalize({lower.format(composed)}) ELSE {composed} END"
    )
    ending = "CASE WHEN fold_case THEN '\\1ς\\2' ELSE '\\0' END"
    name = f"regexp_replace(match_key(phrase, fold_case), '{_LAST_SIGMA}', {ending}, 'g')"
    return (
        f"CREATE OR REPLACE MACRO match_key(phrase, fold_case := true) AS {key};\n"
        f"CREATE OR REPLACE MACRO word_name(phrase, fold_case := true) AS {name};\n"
    )


def any_of(characters: str) -> str:
    """Return a class for DuckDB's regular expressions, with no character that an editor would hide."""
    codes = sorted(set(map(ord, characters)))
    stretches = [
        [code for _, code in stretch] for _, stretch in groupby(enumerate(codes), lambda at: at[1] - at[0])
    ]
    return "[" + "".join(f"\\x{{{stretch[0]:x}}}-\\x{{{stretch[-1]:x}}}" for stretch in stretches) + "]"


# Words that a user lists, in a file of one a line or in a dictionary.


_FORM = re.compile(r'(?:[^ ,;"]|(?<=\d),(?=\d)|(?<=\w)"(?=\w))+')


def spelling_key(word: str) -> str:
    """Return a word's key in a model's vocabulary, where a lone ligature or curly apostrophe is a piece."""
    return match_key(word, fold_case=False) if len(word) > 1 else word


def read_word_list(path: str, encoding: str | None = None, note: Note | None = None) -> list[list[str]]:
    """Return the forms on each line of a file that has a word a line."""
    file = Path(os.path.expanduser(path))
    with open_text(file, encoding, note) as text:
        return listed_forms((line for _, line in numbered_lines(text, file)), str(file))


def listed_forms(lines: Iterable[str], where: str) -> list[list[str]]:
    """Cut each line into its forms, at spaces, tabs, commas and semicolons. A line with none is left out.

    Double quotes around forms are dropped. The comma of 1,000 parts nothing, and a lone mark is a word.
    """
    cleaned = (clean(line.strip("\ufeff")) for line in lines)
    divided = ([line] if len(line) == 1 else _FORM.findall(line) for line in cleaned)
    seen = ([form for form in forms if match_key(form, fold_case=False)] for forms in divided)
    words = [list(dict.fromkeys(forms)) for forms in seen if forms]
    if not words:
        raise InputError(f"{where}: the list has no words.")
    counted = [forms for forms in words if forms[-1][0].isdigit() and not forms[0][0].isdigit()]
    if len(counted) > max(1, len(words) / 2):
        raise InputError(
            f"{where}: {counted[0][-1]!r} would be taken for a form of {counted[0][0]!r}. Remove the column "
            "of numbers, or put each first on its line if it is a form."
        )
    return words


def words_with_forms(lines: Iterable[list[str]], key: Callable[[str], str]) -> dict[str, list[str]]:
    """Return each word's forms by its name, which is the first of them. Forms with one `key` count once.

    Lines that begin with the same word are joined. A form of two different words is refused.
    """
    names: dict[str, str] = {}
    owners: dict[str, str] = {}
    words: dict[str, list[str]] = {}
    for forms in lines:
        name = names.setdefault(key(forms[0]), forms[0])
        for form in forms:
            if key(form) not in owners:
                owners[key(form)] = name
                words.setdefault(name, []).append(form)
            elif owners[key(form)] != name:
                raise InputError(
                    f"--only-words: {form!r} is on the line of {owners[key(form)]!r} and on that of "
                    f"{name!r}, and its uses cannot be told apart. Keep it on one."
                )
    return words
