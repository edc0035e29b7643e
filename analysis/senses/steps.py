"""Computes `senses`. Each word's clusters are fitted on a sample, every use is assigned, and each is named.

A named word and the whole vocabulary take the same way, as a batch of one word or as many batches. A
batch has all the rows of its words, but their vectors are read a block at a time.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compute.cluster import current_cluster
from ...compute.progress import progress
from ...errors import InputError
from ...query.bins import Bins
from ...query.columns import Grouping
from ...query.finding import (
    coverage_notes,
    find_studied,
    groupings_of,
    only_listed,
    refuse_absent,
    settings_of,
)
from ...query.function_words import function_words_among
from ...query.numerics import Floats, Integers
from ...query.occurrences import Occurrences
from ...query.repeats import save_repeats
from ...query.request import word_key, word_name
from ...query.space import Space, space_for, space_settings
from ...query.vocabulary import BATCH_USES, Vocabulary
from ...query.weights import sample_weights
from ...sql.corpus_size import listed_words
from ...store.database import literal
from ...store.header import digest
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import StoredRun
from ...wording import counted
from ..attestation import SIGNIFICANT
from ..clustering import (
    FITTED,
    POINTS_A_CLUSTER,
    STABLE,
    Clusters,
    cluster_uses,
    clusters_of_words,
    distinctness_in_words,
)
from ..contract import Needs, Step
from ..maps.projection import Projection, project
from ..nearest import wordlike
from ..sense_names.naming import SenseName, name_senses
from ..statistics import q_values
from . import SensesOptions
from .assigning import Assigned, Assigner, Batch, Dated, Field, whole_words
from .tables import (
    INVENTORY_PREFIX,
    RESULT_PREFIX,
    SENSE_CLUSTERS,
    SENSE_DATES,
    SENSE_WORDS,
    row_key,
    word_results,
)

Row = dict[str, Any]

_ENOUGH_USES = 30
# Clusters that explain this share of the variance of segment or of position are warned of.
FOLLOWS = 1 / 3
_WORDS_NOTED = 5


def steps(run: StoredRun, options: SensesOptions) -> Iterator[Step]:
    """Yield a result for each named word, or one for all. Those of other layers, keys and units stay."""
    uses = find_studied(run, options.words, options)
    groupings = groupings_of(uses, options)
    settings = settings_of(uses) | space_settings(run, options)
    settings |= {name: getattr(options, name) for name in ("clusters", "grain", "seed", "bins")}
    settings["by"] = [grouping.name for grouping in groupings]
    refuse_absent(uses)
    needs = Needs(tables=uses.results_read(*groupings))
    key = row_key(settings)
    save_repeats(run)
    if not options.words:
        settings |= {"word": None, "min_count": _least_uses(uses, options), "show": options.show}
        compute = partial(_write, None, only_listed(uses, options), key, groupings, options)
        yield Step(INVENTORY_PREFIX + digest(key)[:16], "senses of all words", settings, compute, needs)
    for word in _word_names(uses, settings):
        identity = {"layer": settings["layer"], "word": word}
        name = digest(identity | key if key["word_key"] or key["of_targets"] else identity)[:16]
        compute = partial(_write, word, find_studied(run, [word], options), key, groupings, options)
        asked = replace(options, words=[word])
        yield Step(
            RESULT_PREFIX + name, f"senses of {word}", settings | identity, compute, needs, asked=asked
        )


def _word_names(uses: Occurrences, settings: Row) -> list[str]:
    """Name each word as it was first clustered, so that it has one result however it is spelt."""
    run, asked = uses.run, uses.request.words or ()
    saved = (result.options for result in word_results(run.results()))
    known = [options["word"] for options in saved if options["key"] == settings["key"]]
    if asked and uses.request.key:
        known += sorted(uses.select("query", distinct=True)[0].to_pylist())
    names: dict[str, str] = {}
    for name in (*known, *(word_name(run, word) for word in asked)):
        names.setdefault(word_key(run, name), name)
    return list(dict.fromkeys(names[word_key(run, word)] for word in asked))


def _were_chosen(uses: Occurrences) -> bool:
    """Whether the run's words were marked or listed, and are not simply all the words of its text."""
    return uses.request.unit == "targets" or bool(listed_words(uses.run))


def _least_uses(uses: Occurrences, options: SensesOptions) -> int:
    return options.min_count or (1 if _were_chosen(uses) else _ENOUGH_USES)


def _write(
    named: str | None,
    uses: Occurrences,
    key: Row,
    groupings: Mapping[Grouping, Bins | None],
    options: SensesOptions,
    draft: Draft,
) -> Iterator[Part]:
    """Compute the result of the word that is `named`, or of all words."""
    key = key | {"of_inventory": named is None or None}
    fields = tuple(Field.of(uses, grouping, bins) for grouping, bins in groupings.items())
    more = {f"field_{at}": grouping.sql for at, grouping in enumerate(groupings)}
    vocabulary = Vocabulary(uses, more=more | ({"query": literal(named)} if named else {}))
    cells = vocabulary.counts() if named else _with_enough_uses(vocabulary, uses, options)
    counts = dict(zip(cells["word"].to_pylist(), cells["uses"].to_pylist(), strict=True))

    space = space_for(uses.run, options)
    clusters = _fit(named, uses, vocabulary, counts, space, options)
    function_words = function_words_among(uses, list(counts))
    ranked = sorted(
        counts, key=lambda word: (word in function_words, -clusters[word].ambiguity, -counts[word], word)
    )
    maps = {word: _map(word, space, uses.run, options) for word in ranked[: 1 if named else options.show]}
    batches = whole_words(vocabulary, cells, clusters, maps, sample_weights(uses.run))
    assigned = _assign(Assigner(space, fields, key, draft), batches, sum(counts.values()))
    del vocabulary, batches  # naming may read the corpus into a database of its own
    members = replace(uses, held=pa.concat_tables(batch.members for batch in assigned))
    names = name_senses(members, space)

    sizes = {word: found for batch in assigned for word, found in batch.sizes.items()}
    shares = {word: found for batch in assigned for word, found in batch.shares.items()}
    figures = {word: found for batch in assigned for word, found in batch.figures.items()}
    words = []
    for word in ranked:
        row = {"word": word, "occurrences": counts[word], "function_word": word in function_words}
        row |= {"fitted": clusters[word].fitted, "clusters": len(clusters[word])}
        row |= {"ambiguity": clusters[word].ambiguity, "space": space.transform}
        words.append(key | row | figures[word] | {"map_share": maps[word].share if word in maps else None})
    senses = [
        key | row
        for word in ranked
        for row in _cluster_rows(word, clusters[word], sizes[word], shares[word], names)
    ]
    dates = _date_rows([dated for batch in assigned for dated in batch.dates], clusters)

    yield from (part for batch in assigned for part in batch.parts)
    yield draft.write(SENSE_CLUSTERS, senses)
    yield draft.write(SENSE_WORDS, words)
    yield draft.write(SENSE_DATES, [key | row for row in dates])

    draft.notes.extend(coverage_notes(uses))
    if named:
        draft.notes.extend(_on_evidence(words[0], clusters[named], options.clusters))
    draft.notes.extend(_on_slots(words))
    for at, field in enumerate(fields):
        if missing := sum(batch.ungrouped[at] for batch in assigned):
            whose = f" of {named!r}" if named else ""
            draft.notes.append(
                f"The shares{whose} leave out {counted(missing, 'use')} with no {field.grouping.name}."
            )


def _with_enough_uses(vocabulary: Vocabulary, uses: Occurrences, options: SensesOptions) -> pa.Table:
    """Return the counts of the words that an inventory has. Punctuation and numbers are none."""
    counts = vocabulary.counts() if _were_chosen(uses) else wordlike(vocabulary.counts())
    if not len(counts):
        where = f" that meets --where {options.where!r}" if options.where else ""
        raise InputError(f"{uses.run.location} has no word{where}.")
    least, most = _least_uses(uses, options), pc.max(counts["uses"]).as_py()
    if most < least:
        raise InputError(
            f"No word has {least:,} uses: the commonest has {most:,}. Lower --min-count, or name a word."
        )
    return counts.filter(pc.field("uses") >= least)


def _fit(
    named: str | None,
    uses: Occurrences,
    vocabulary: Vocabulary,
    counts: dict[str, int],
    space: Space,
    options: SensesOptions,
) -> dict[str, Clusters]:
    """Announce the work, and fit each word's clusters."""
    cluster, dim = current_cluster(), space.store.header.dim
    fitted = np.minimum(list(counts.values()), FITTED)
    cluster.expect_reading((fitted.sum() + sum(counts.values())) * dim)
    cluster.expect_numpy(float(2 * dim * (fitted**2).sum()))
    rule: Row = {"count": options.clusters, "seed": options.seed, "grain": options.grain}
    if named:
        fit = partial(cluster_uses, space=space, **rule)
        (only,) = cluster.map("fit senses", fit, [uses.sample(FITTED, options.seed)])
        return {named: only}
    cluster.expect_holding(8 * BATCH_USES * dim)
    clusters = {}
    with progress("fit senses", len(counts), "words") as reach:
        for word, found in clusters_of_words(vocabulary, list(counts), space, **rule):
            clusters[word] = found
            reach(len(clusters))
    return clusters


def _map(word: str, space: Space, run: StoredRun, options: SensesOptions) -> Projection:
    """Fit the word's map as the explorer does. The tasks place the uses, so its own points are dropped."""
    projection = project(find_studied(run, [word], options), space)
    return replace(projection, points=np.empty((0, 2)))


def _assign(assigner: Assigner, batches: Iterator[Batch], total: int) -> list[Assigned]:
    """Stream every use of the words through the tasks."""
    assigned, done = [], 0
    stream = current_cluster().stream("assign senses", assigner.assign, batches)
    with progress("assign senses", total, "uses") as reach, closing(stream):
        for batch in stream:
            assigned.append(batch)
            done += sum(int(sizes.sum()) for sizes in batch.sizes.values())
            reach(done)
    return assigned


def _cluster_rows(
    word: str, clusters: Clusters, sizes: Integers, shares: Floats, names: Mapping[tuple[str, int], SenseName]
) -> Iterator[Row]:
    for at, size in enumerate(sizes.tolist()):
        row = {"word": word, "sense": at + 1, "size": size, "share": float(shares[at])}
        if len(clusters) > 1:
            distinctness = float(clusters.distinctness[at])
            row |= {
                "distinctness": distinctness,
                "distinctness_in_words": distinctness_in_words(distinctness),
            }
            row |= {"nearest": int(clusters.nearest[at]) + 1, "stability": float(clusters.stability[at])}
        if name := names.get((word, at + 1)):
            row |= {"name": name.name, "named_by": name.source}
            row |= {"substitutes": list(name.substitutes), "collocates": list(name.collocates)}
        yield row


def _date_rows(dates: list[Dated], clusters: Mapping[str, Clusters]) -> Iterator[Row]:
    """Add the verdicts. Among many words, the share of false flags is kept to 5% (Benjamini and Hochberg).

    A word's only sense cannot be absent where the word is used, and so is not tested.
    """
    p_values = np.array([dated.attestation.p_value for dated in dates])
    tested = np.array([len(clusters[dated.row["word"]]) > 1 for dated in dates], bool)
    corrected = p_values.copy()
    if len(clusters) > 1:
        corrected[tested] = q_values(p_values[tested])
    highest_found = p_values[corrected < SIGNIFICANT].max(initial=-1)
    for (row, found), q_value, is_tested in zip(dates, corrected.tolist(), tested, strict=True):
        verdicts = {"new": bool(found.p_new <= highest_found), "lost": bool(found.p_lost <= highest_found)}
        yield row | verdicts | ({"p_value": found.p_value, "q_value": q_value} if is_tested else {})


def _on_evidence(figures: Row, clusters: Clusters, asked: int | None) -> Iterator[str]:
    """Say if a named word has too few uses for its clusters, or if some of those are unstable."""
    word = figures["word"]
    if asked and len(clusters) < asked:
        yield f"{word!r} has too few distinct vectors for {asked} clusters."
    elif not asked and clusters.fitted < 2 * POINTS_A_CLUSTER:
        yield (
            f"{word!r} has {counted(clusters.fitted, 'distinct use')}: too few to look for clusters, "
            f"which takes {2 * POINTS_A_CLUSTER}."
        )
    if unstable := [str(number + 1) for number in np.flatnonzero(clusters.stability < STABLE)]:
        yield f"Warning: these clusters of {word!r} are unstable under resampling: {', '.join(unstable)}."


def _on_slots(words: list[Row]) -> Iterator[str]:
    """Warn of the words whose clusters follow a use's place in its input."""
    remedies = {"segment": "Embed with --inputs single to rule that out.", "position": "Read their lines."}
    for name, remedy in remedies.items():
        following = [repr(row["word"]) for row in words if row[f"{name}_share"] >= FOLLOWS]
        if not following:
            continue
        whose = ", ".join(following[:_WORDS_NOTED])
        if len(following) > _WORDS_NOTED:
            whose += f" and {counted(len(following) - _WORDS_NOTED, 'more word')}"
        yield (
            f"Warning: the clusters of {whose} follow {name} (they explain a third or more of its variance), "
            f"so they may not be senses. {remedy}"
        )
