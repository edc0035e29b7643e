"""Answers `neighbors`: the words nearest to a word, or the tokens nearest to one use."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ...compute.cluster import computing
from ...compute.progress import note
from ...errors import InputError
from ...query.finding import coverage_notes, find, find_studied, groupings_of, refuse_absent
from ...query.groups import Groups, groups_of
from ...query.marked import only_targets
from ...query.occurrences import Occurrences
from ...query.space import Space, space_for
from ...sql.corpus_size import is_sample, listed_words
from ...store.run import StoredRun
from ...wording import counted
from ..nearest import nearest_words
from ..nearest_uses import nearest_pieces
from . import NeighborOptions

_CONTEXT_CHARACTERS = 45


def neighbors(run: StoredRun, options: NeighborOptions) -> pd.DataFrame:
    """Return the nearest words, led by `word`, `field` and `group` where those vary; or concordance lines."""
    if is_sample(run):
        note("This run is a sample, so only what was drawn is searched.")
    elif listed_words(run):
        searched = "the listed words" if options.token is None else "the inputs with a listed word"
        note(f"This run was made with --only-words, so only {searched} are searched.")
    with computing(options):
        if options.token is not None:
            return _token_lines(_use_at(run, options.token, options), options)
        uses = find_studied(run, options.words, options)
        groupings = groupings_of(uses, options)
        refuse_absent(uses)
        for text in coverage_notes(uses):
            note(text)
        space = space_for(run, options)
        grouped: list[Groups[Occurrences] | None]
        grouped = [groups_of(uses, grouping, bins) for grouping, bins in groupings.items()]
        rows = [row for groups in grouped or [None] for row in _word_rows(uses, groups, space, options)]
    leading = {"word": len(options.words) > 1, "field": len(groupings) > 1, "group": bool(groupings)}
    columns = [name for name, varies in leading.items() if varies]
    return pd.DataFrame(rows, columns=[*columns, "type", "cosine", "count"])


def _token_lines(use: Occurrences, options: NeighborOptions) -> pd.DataFrame:
    found, cosines = nearest_pieces(use, space_for(use.run, options), options.top)
    before, match, after = found.lines(_CONTEXT_CHARACTERS)
    columns = {"token_id": found["token_id"], "cosine": cosines, "type": found["word"]}
    lines = {"document": found["word.document"], "before": before, "match": match, "after": after}
    return pd.DataFrame(columns | lines)


def _word_rows(
    uses: Occurrences, groups: Groups[Occurrences] | None, space: Space, options: NeighborOptions
) -> Iterator[dict[str, Any]]:
    if groups is not None and groups.missing:
        note(f"This leaves out {counted(groups.missing, 'use')} with no {groups.grouping.name}.")
    found = nearest_words(uses, groups, space, options.top, least=options.min_count, averaged=options.sample)
    if not all(found.values()):
        place = "" if groups is None else f" in some groups of {groups.grouping.name}"
        remedy = "Lower --min-count" + (", or embed the whole corpus" if listed_words(uses.run) else "")
        note(f"No other word has {counted(options.min_count, 'use')}{place}. {remedy}.")
    for (word, code), nearest in found.items():
        cell = {"word": word}
        if groups is not None:
            cell |= {"field": groups.grouping.name, "group": groups.names[code]}
        for neighbor in nearest:
            yield cell | {"type": neighbor.word, "cosine": neighbor.cosine, "count": neighbor.uses}


def _use_at(run: StoredRun, token: int, options: NeighborOptions) -> Occurrences:
    """Return the token itself or, if a word is named, the use of it that holds the token."""
    if not 0 <= token < run.header.tokens:
        raise InputError(f"--token {token}: {run.location} has tokens 0 to {run.header.tokens - 1}.")
    if not options.words and run.pools_targets:
        target = find(run).meeting("$token - word.token_id BETWEEN 0 AND word.token_count - 1", token=token)
        if not len(target):
            raise InputError(f"--token {token} is in no target. {only_targets(run)}")
        return target
    if not options.words:
        return find(run, unit="pieces").meeting("word.token_id = $token", token=token)
    uses = find(run, options.words, key=options.key, unit=options.unit)
    refuse_absent(uses)
    starts = uses["token_id"]
    holding: Occurrences = uses[(starts <= token) & (token < starts + uses["token_count"])]
    if not len(holding):
        firsts = ", ".join(map(str, starts[:5].tolist()))
        raise InputError(f"--token {token} is not in that word, whose first occurrences are at {firsts}.")
    return holding[:1]
