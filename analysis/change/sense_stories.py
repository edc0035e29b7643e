"""Says how a word changed in terms of its senses, which are the clusters and names that `senses` gives it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compute.cluster import current_cluster
from ...query.request import word_key
from ...query.space import Space
from ...query.vocabulary import Vocabulary, each_word
from ...sql.corpus_size import is_sample
from ...store.run import StoredRun
from ..clustering import Clusters, clusters_of_words
from ..sense_names.naming import name_senses
from ..senses.assigning import (
    Arrays,
    Batch,
    Division,
    Field,
    assigned_columns,
    attested,
    most_typical,
    whole_words,
    with_senses,
)
from ..senses.tables import CLUSTERED_BY, inventories, word_results
from .study import Study
from .tables import ALL_WORDS, rule_of
from .word_uses import Row

RULE = ("clusters", "seed", "grain")


class Story(NamedTuple):
    """The `names` of a word's senses by their numbers, and what is said of those that are new or lost."""

    names: dict[str, str]
    events: dict[str, str]


def saved_clusterings(run: StoredRun, settings: Row) -> dict[str, Row]:
    """Return the rule by which `senses` has clustered each word, or all words, with the same settings."""
    results = run.results()
    saved = (result.options for result in (*inventories(results), *word_results(results)))
    return {
        word_key(run, options["word"] or ALL_WORDS): {name: options.get(name) for name in RULE}
        for options in saved
        if options.get("grain") and all(options[name] == settings[name] for name in CLUSTERED_BY)
    }


def fit_senses(study: Study, words: list[str], space: Space) -> dict[str, Clusters]:
    """Cluster each word as `senses` has done, or would do."""
    by_rule = defaultdict(list)
    for word in words:
        rule = rule_of(study.clusterings, word_key(study.uses.run, word), study.options.seed)
        by_rule[tuple(rule[name] for name in RULE)].append(word)
    return {
        word: clusters
        for rule, alike in by_rule.items()
        for word, clusters in clusters_of_words(study.vocabulary, alike, space, *rule, with_stability=False)
    }


def stories(study: Study, clusters: Mapping[str, Clusters], space: Space) -> dict[str, Story]:
    """Name these words' senses and, if the groups have an order, date them."""
    if not clusters:
        return {}
    uses = study.uses_of(list(clusters))
    vocabulary = Vocabulary(uses, more={"field_0": study.grouping.sql})
    cells = vocabulary.counts().filter(pc.field("word").isin(list(clusters)))
    task = partial(_typical_and_events, space, Field.of(uses, study.grouping, study.bins))
    members, dated = [], dict[str, dict[str, str]]()
    batches = whole_words(vocabulary, cells, clusters, maps={}, weights=None)
    with closing(current_cluster().stream("assign senses", task, batches)) as stream:
        for typical, events in stream:
            members.append(typical)
            dated |= events
    names = name_senses(replace(uses, held=pa.concat_tables(members)), space)
    return {
        word: Story({str(sense): name.name for (of, sense), name in names.items() if of == word}, dated[word])
        for word in clusters
    }


def how_it_differs(word: Row, shares: list[Row], story: Story) -> str | None:
    """Say which senses a word gains or loses, and which clearly grow or shrink between its two groups.

    `word` is its row of `changed_words`, and `shares` are its rows of `change_senses`.
    """
    first, second = (
        {row["sense"]: row for row in shares if row["name"] == word[side]} for side in ("group_a", "group_b")
    )
    said = []
    for sense in sorted({row["sense"] for row in shares}, key=lambda sense: sense not in story.events):
        name = f"“{story.names.get(sense) or sense}”"
        if sense in story.events:
            said.append(story.events[sense].format(name))
        elif sense in first and sense in second and _are_apart(first[sense], second[sense]):
            said.append(f"{name} goes from {first[sense]['share']:.0%} to {second[sense]['share']:.0%}")
    return "; ".join(said) or None


def _are_apart(first: Row, second: Row) -> bool:
    """Whether two shares have intervals that do not meet."""
    if first["low"] is None or second["low"] is None:
        return False
    return bool(first["low"] > second["high"] or second["low"] > first["high"])


def _typical_and_events(
    space: Space, field: Field, batch: Batch
) -> tuple[pa.Table, dict[str, dict[str, str]]]:
    """Return the most typical uses of each sense of a batch's words, and each word's `events`."""
    columns = assigned_columns(space, [field], batch)
    where = " in the sample" if is_sample(batch.uses.run) else ""
    members, events = [], {}
    for word, rows in each_word(batch.uses):
        own = {name: values[rows] for name, values in columns.items()}
        members += [most_typical(own, sense) for sense in range(len(batch.clusters[word]))]
        events[word] = dict(_events(own, field.dates, where)) if field.dates else {}
    return with_senses(batch.uses, columns, np.concatenate(members)), events


def _events(word: Arrays, dates: Division, where: str) -> Iterator[tuple[str, str]]:
    """Yield each new or lost sense's number, and a phrase with a place for its name."""
    for found in attested(word, 0):
        first, last = (dates.names[word["date_0"][use]] for use in (found.first, found.last))
        if found.new and found.lost:
            yield str(found.sense + 1), f"has {{}} only from {first} to {last}{where}"
        elif found.new:
            yield str(found.sense + 1), f"gains {{}}, first{where} in {first}"
        elif found.lost:
            yield str(found.sense + 1), f"loses {{}}, last{where} in {last}"
