"""The divisor of a rate: how many running words the whole corpus has in each group."""

from collections import Counter
from collections.abc import Iterable

from ..sql.corpus_size import knows_its_size
from .columns import CROSSED
from .corpus_texts import text_values
from .groups import Groups
from .occurrences import Occurrences


def corpus_words(groups: Groups[Occurrences]) -> tuple[int | None, ...]:
    """Count each group's running words, punctuation included, also in sentences that `--only-words` left out.

    A condition or a grouping narrows the count only as far as it chooses texts. So by `year,pos`, the group
    `1850, NOUN` has all the words of 1850. The counts are None if the run did not record them.
    """
    request = groups.uses.request
    if not knows_its_size(request.run):
        return (None,) * len(groups)
    criteria = groups.grouping.criteria
    of_texts = groups.grouping.of_texts(request.columns)
    sizes = text_values(request, *(f"({criteria[at].sql})::VARCHAR" for at in of_texts), count_words=True)

    def in_bins(values: Iterable[str]) -> tuple[str, ...]:
        return tuple(groups.bin_names.get(pair, pair[1]) for pair in zip(of_texts, values, strict=True))

    words_with: Counter[tuple[str, ...]] = Counter()
    for *values, words in map(dict.values, sizes.to_pylist()):
        words_with[in_bins(values)] += words
    members: list[set[tuple[str, ...]]] = [set() for _ in groups.names]
    for place in groups.places.to_pylist():
        values = place["value"].split(CROSSED, len(criteria) - 1)
        members[place["code"]].add(in_bins(values[at] for at in of_texts))
    return tuple(sum(words_with[values] for values in member) for member in members)
