"""The two parts of a rate: how many running words the whole corpus has in each group, and how many uses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from ..sql.corpus_size import knows_its_size
from ..sql.listed_uses import meanings
from ..wording import clean
from .columns import CROSSED
from .corpus_texts import text_uses, text_values
from .groups import Groups
from .occurrences import Occurrences
from .request import word_key

Counts = tuple[int, ...]


def corpus_words(groups: Groups[Occurrences]) -> tuple[int | None, ...]:
    """Count each group's running words, punctuation included, also in sentences that `--only-words` left out.

    A condition or a grouping narrows the count only as far as it chooses texts. So by `year,pos`, the group
    `1850, NOUN` has all the words of 1850. The counts are None if the run did not record them.
    """
    request = groups.uses.request
    if not knows_its_size(request.run):
        return (None,) * len(groups)
    sizes = text_values(request, *_text_criteria(groups), count_words=True)
    return _totals(groups, _rows(sizes))


def corpus_uses(groups: Groups[Occurrences], words: Iterable[str]) -> dict[str, Counts]:
    """Count these words' uses in each group of the whole corpus, of which the run is a sample.

    Only the forms of listed words were counted, and only by text. So other words are left out, and all are
    if a key, the grouping or `--where` chooses among the words of a text.
    """
    request, criteria = groups.uses.request, _text_criteria(groups)
    run, columns = request.run, request.columns
    narrows_texts = request.where is None or columns.only_of_texts(columns.references(request.where))
    if request.key or not narrows_texts or len(criteria) < len(groups.grouping.criteria):
        return {}
    rows_of = defaultdict(list)
    for form, *row in _rows(text_uses(request, *criteria)):
        rows_of[word_key(run, form)].append(row)
    words = list(words)
    meant = meanings(run, words)
    return {
        word: _totals(groups, [row for form in found.forms for row in rows_of[word_key(run, form)]])
        for word in words
        if (found := meant.get(clean(word))) and found.line
    }


def _text_criteria(groups: Groups[Occurrences]) -> list[str]:
    """Return the SQL of the criteria that tell texts apart."""
    grouping = groups.grouping
    return [
        f"({grouping.criteria[at].sql})::VARCHAR" for at in grouping.of_texts(groups.uses.request.columns)
    ]


def _rows(table: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def _totals(groups: Groups[Occurrences], rows: Iterable[Sequence[Any]]) -> Counts:
    """Add up counts by group. A row has the values of the `_text_criteria`, and then its count."""
    of_texts = groups.grouping.of_texts(groups.uses.request.columns)

    def in_bins(values: Iterable[str]) -> tuple[str, ...]:
        return tuple(groups.bin_names.get(pair, pair[1]) for pair in zip(of_texts, values, strict=True))

    counts: Counter[tuple[str, ...]] = Counter()
    for *values, count in rows:
        counts[in_bins(values)] += count
    members: list[set[tuple[str, ...]]] = [set() for _ in groups.names]
    for place in groups.places.to_pylist():
        values = place["value"].split(CROSSED, len(groups.grouping.criteria) - 1)
        members[place["code"]].add(in_bins(values[at] for at in of_texts))
    return tuple(sum(counts[values] for values in member) for member in members)
