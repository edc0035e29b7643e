"""Turns all words' scores into verdicts: q-values, which words stand out, and their ranks."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable
from math import isnan
from typing import Any

import numpy as np

from ..ordinary import OrdinaryScore, comparable_scores
from ..statistics import q_values
from .tables import FOUND, SIZES
from .word_uses import Row

_FIGURES = ("score", "low", "high")


def add_q_values(scores: list[Row]) -> dict[str, Row]:
    """Give each row of `change` its q, and return each word's own p and q for the default method.

    The correction is over words, since a word is reported if any two of its groups differ. A word's p is
    Simes's over its pairs of groups. Its best pair has the word's q, and the others a higher one.
    """
    of_default = {}
    for of_method in _grouped(scores, lambda row: row["method"]).values():
        by_word = _grouped(of_method, lambda row: row["word"])
        within = [q_values(row["p_value"] for row in rows) for rows in by_word.values()]
        p_of_words = [float(np.fmin.reduce(values)) for values in within]
        for rows, values, p, q in zip(
            by_word.values(), within, p_of_words, q_values(p_of_words), strict=True
        ):
            for row, value in zip(rows, np.minimum(values * (q / p), 1), strict=True):
                row["q_value"] = float(value)
            if rows[0]["is_default"]:
                of_default[rows[0]["word"]] = {"p_value": p, "q_value": float(q)}
    return of_default


def ranked(
    words: list[Row],
    scores: list[Row],
    ordinary: list[OrdinaryScore],
    uses: dict[str, int],
    function_words: set[str],
) -> list[Row]:
    """Complete the rows of `changed_words`, in the order of their ranks. `scores` get their q-values."""
    tested = add_q_values(scores)
    default = {(row["word"], row["group_a"], row["group_b"]): row for row in scores if row["is_default"]}
    for row in words:
        word = row["word"]
        row |= {name: default[word, row["group_a"], row["group_b"]][name] for name in _FIGURES} | tested[word]
        row["function_word"] = word in function_words
        row["typical"], row["threshold"] = comparable_scores(ordinary, word, uses[word], row["function_word"])
        row["stands_out"] = bool(row["q_value"] < FOUND and row["low"] > max(row["threshold"], 0))
        row["size"] = size_of(row["score"])
    return [row | {"rank": rank} for rank, row in enumerate(sorted(words, key=_rank_order), 1)]


def size_of(score: float) -> str | None:
    """Put a score in a word."""
    return None if isnan(score) else list(SIZES)[bisect_right(list(SIZES.values()), score) - 1]


def effect_rows(effects: list[Row], words: list[Row], field: str) -> list[Row]:
    """Return the rows of `change_effects`: each word's groups, and then its controls with their q-values."""
    for of_term in _grouped(effects, lambda row: row["term"]).values():
        for row, q_value in zip(of_term, q_values(row["p_value"] for row in of_term), strict=True):
            row["q_value"] = float(q_value)
    of_word = _grouped(effects, lambda row: row["word"])
    shared = ("layer", "field", "scope", "word", *_FIGURES, "p_value", "q_value")
    rows = []
    for word in words if effects else ():
        rows += [{name: word[name] for name in shared} | {"term": field}, *of_word[word["word"]]]
    return rows


def _rank_order(row: Row) -> tuple[Any, ...]:
    """Words that do not stand out go by their interval's low end, as a high score is often a few texts'."""
    figures = np.nan_to_num([-row["score" if row["stands_out"] else "low"], -row["score"]], nan=np.inf)
    return isnan(row["score"]), row["function_word"], not row["stands_out"], *figures, row["word"]


def _grouped(rows: list[Row], key: Callable[[Row], Hashable]) -> dict[Hashable, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[key(row)].append(row)
    return found
