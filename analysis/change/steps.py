"""Computes `change`: for each grouping and layer, one result of all words and one of named words."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from math import isnan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compute.cluster import current_cluster
from ...compute.progress import progress
from ...query.columns import Grouping
from ...query.finding import find_studied, groupings_of, settings_of
from ...query.function_words import function_words_among
from ...query.occurrences import Occurrences
from ...query.repeats import save_repeats
from ...query.space import Space, space_for, space_settings
from ...query.units import resampled_fields
from ...query.vocabulary import BATCH_USES, each_word
from ...store.header import digest
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import StoredRun
from ..clustering import Clusters
from ..compared_groups import ComparedGroups, Pair, scored_cells
from ..contract import Needs, Step
from ..controls import check_controls
from ..label import LABELLED_WORDS
from ..nearest import nearest_words, wordlike
from ..ordinary import Drift, OrdinaryScore, Sampled, drift_sums, uses_by_word
from . import ChangeOptions
from .notes import notes_on, refuse_unscored
from .ranking import effect_rows, ranked
from .screening import Scored, Screening
from .sense_stories import Story, fit_senses, how_it_differs, saved_clusterings, stories
from .study import LABEL_SQL, Study
from .tables import (
    CHANGE,
    CHANGE_EFFECTS,
    CHANGE_EXAMPLES,
    CHANGE_NEIGHBORS,
    CHANGE_SENSES,
    CHANGE_USES,
    CHANGED_WORDS,
    CLUSTERS,
    FOUND,
    RESULT_PREFIX,
    SIZES,
)
from .word_uses import Row

_SETTINGS = ("words", "permutations", "resample", "show", "sample", "seed")
_NEIGHBORS = 8


def steps(run: StoredRun, options: ChangeOptions) -> Iterator[Step]:
    uses = find_studied(run, options.words, options)
    held = tuple(dict.fromkeys(uses.grouping(name, "--control") for name in options.control))
    shared: Row = settings_of(uses) | space_settings(run, options) | {"min_count": options.least_uses}
    shared |= {name: getattr(options, name) for name in _SETTINGS} | {"drift_removed": True}
    shared |= {
        "control": [grouping.name for grouping in held],
        "clusterings": saved_clusterings(run, shared),
    }
    groupings = groupings_of(uses, options)
    read = [*held, *resampled_fields(uses, options.resample)]
    save_repeats(run)
    for grouping, bins in groupings.items():
        labels = _labels_as_senses(uses, grouping)
        needs = Needs(tables=uses.results_read(grouping, *read, *labels))
        key = {"layer": shared["layer"], "field": grouping.name, "scope": "named" if options.words else "all"}
        settings = shared | key | {"bins": options.bins if bins else None}
        study = Study(uses, grouping, bins, held, options, key, bool(labels), shared["clusterings"])
        asked = replace(options, by=[grouping.name], bins=settings["bins"])
        name = f"{RESULT_PREFIX}{digest(key)[:16]}"
        yield Step(name, f"change by {grouping.name}", settings, partial(_write, study), needs, asked=asked)


def _labels_as_senses(uses: Occurrences, grouping: Grouping) -> list[Grouping]:
    """Return the column of labels if the run has any, and they are not themselves the groups."""
    if not uses.run.contents().holder(LABELLED_WORDS.name):
        return []
    columns = uses.request.columns
    if set(columns.results_read(LABEL_SQL)) & set(columns.results_read(grouping.sql)):
        return []
    return [uses.grouping(LABEL_SQL, "The senses of labelled words, in")]


def _write(study: Study, draft: Draft) -> Iterator[Part]:
    options, key, groups = study.options, study.key, study.compared
    control_notes = list(check_controls(study.groups, groups.controls, groups.resampling))
    counts = study.vocabulary.counts()
    cells = scored_cells(counts if study.chosen else wordlike(counts), options.least_uses)
    if not study.chosen:
        counts = _of_words(counts, cells["word"].unique().to_pylist())
    count_rows = counts.to_pylist()
    if not len(cells):
        refuse_unscored(study, count_rows)

    codes_by_word = cells.group_by("word", use_threads=False).aggregate([("code", "list")])["code_list"]
    tests = sum(len(groups.pairs(codes)) for codes in codes_by_word.to_pylist())
    total = int(np.minimum(cells["uses"].to_numpy(), options.sample).sum())
    space, cluster = space_for(study.uses.run, options), current_cluster()
    cluster.expect_reading(10 * total * space.store.header.dim + tests * 1e6)
    cluster.expect_holding(16 * max(BATCH_USES, options.sample * len(groups.names)) * space.store.header.dim)

    sampled = study.sample_ordinary()
    screening = Screening(space, groups, _drift(study, space, sampled), options, study.chosen, tests, key)
    ordinary = _score_ordinary(study, screening, sampled)
    clusters = fit_senses(study, list(uses_by_word(cells)), space)
    scored = _score(study, screening, cells, clusters, total)
    scores = [row | {"space": space.transform} for batch in scored for row in batch.scores]
    words, uses = [row for batch in scored for row in batch.words], uses_by_word(cells)
    words = ranked(words, scores, ordinary, uses, function_words_among(study.studied, list(uses)))

    shown = words[: options.show]
    pairs = {word: pair for batch in scored for word, pair in batch.pairs.items()}
    alike = [row["word"] for row in words if not _has_contrast(row, groups, pairs[row["word"]])]
    is_contrast_of_alike = pc.field("name").is_valid() & pc.field("word").isin(pa.array(alike, pa.string()))
    effects = [row for batch in scored for row in batch.effects]
    ambiguous = [row["word"] for row in shown if row["senses"] == CLUSTERS and len(clusters[row["word"]]) > 1]
    told = stories(study, {word: clusters[word] for word in ambiguous}, space)
    shares = _with_names(pa.concat_tables(batch.shares for batch in scored), told)
    for row in shown:
        if row["word"] not in alike:
            of_word = _of_words(shares, [row["word"]]).to_pylist()
            row["how"] = how_it_differs(row, of_word, told.get(row["word"], Story({}, {})))
    examples = pa.concat_tables(batch.examples for batch in scored).filter(~is_contrast_of_alike)

    yield draft.write(CHANGE, sorted(scores, key=lambda row: row["word"]))
    yield draft.write(CHANGED_WORDS, words)
    yield draft.write(CHANGE_EFFECTS, effect_rows(effects, words, study.grouping.name))
    yield draft.write(CHANGE_USES, [key | row for row in _use_rows(study, count_rows)])
    for table, rows in ((CHANGE_EXAMPLES, examples), (CHANGE_SENSES, shares)):
        yield draft.write(table, dict(zip(rows.column_names, rows.columns, strict=True)))
    neighbors = _neighbor_rows(study, space, [row["word"] for row in shown])
    yield draft.write(CHANGE_NEIGHBORS, [key | row for row in neighbors])
    draft.notes.extend([*control_notes, *notes_on(study, count_rows, scores, words)])


def _drift(study: Study, space: Space, sampled: Sampled) -> Drift:
    groups = len(study.groups)
    batches = study.ordinary_batches(sampled)
    with closing(
        current_cluster().stream("shared drift", partial(drift_sums, space, groups), batches)
    ) as sums:
        return Drift.fitted(sums, groups, space.store.header.dim)


def _score_ordinary(study: Study, screening: Screening, sampled: Sampled) -> list[OrdinaryScore]:
    scores: dict[str, float] = {}
    batches = study.ordinary_batches(sampled)
    with closing(current_cluster().stream("comparable words", screening.highest_scores, batches)) as stream:
        for found in stream:
            scores |= found
    return [
        OrdinaryScore(word, uses, word in sampled.function_words, scores[word])
        for word, uses in uses_by_word(sampled.cells).items()
        if word in scores
    ]


def _score(
    study: Study, screening: Screening, cells: pa.Table, clusters: Mapping[str, Clusters], total: int
) -> list[Scored]:
    """Stream the words through the cluster in batches. Only their scores and examples are kept."""
    scored, done = [], 0
    batches = ((uses, {word: clusters[word] for word, _ in each_word(uses)}) for uses in study.batches(cells))
    stream = current_cluster().stream("score words", screening.score, batches)
    with progress("score words", total, "uses") as reach, closing(stream):
        for batch in stream:
            scored.append(batch)
            done += batch.uses
            reach(min(done, total))
    return scored


def _has_contrast(word: Row, groups: ComparedGroups, pair: Pair) -> bool:
    """Whether a word gets lines that contrast its two groups. Any two sets of lines can be made to contrast.

    So it must differ by more than chance or, where no test could show that, have a score of some size.
    """
    if isnan(word["q_value"]) or groups.splits(pair) <= 1 / FOUND:
        return bool(word["score"] >= SIZES["small"])
    return bool(word["q_value"] < FOUND)


def _with_names(shares: pa.Table, told: Mapping[str, Story]) -> pa.Table:
    """Fill in the column `sense_name`, for the words whose senses were named."""
    senses = zip(shares["word"].to_pylist(), shares["sense"].to_pylist(), strict=True)
    names = [told[word].names.get(sense) if word in told else None for word, sense in senses]
    return shares.set_column(
        shares.column_names.index("sense_name"), "sense_name", pa.array(names, pa.string())
    )


def _neighbor_rows(study: Study, space: Space, words: list[str]) -> Iterator[Row]:
    if not words:
        return
    study.running.drop_repeats()  # nothing else reads it after this
    found = nearest_words(
        study.uses_of(words),
        study.groups,
        space,
        _NEIGHBORS,
        least_asked=study.options.least_uses,
        vocabulary=study.running,
    )
    for (word, code), neighbors in found.items():
        cell = {"word": word, "name": study.groups.names[code], "place": code + 1}
        for rank, neighbor in enumerate(neighbors, 1):
            yield cell | {"rank": rank, "neighbor": neighbor.word, "cosine": neighbor.cosine}


def _use_rows(study: Study, counts: list[Row]) -> Iterator[Row]:
    """Yield a row for each word in each group, also where it has no use."""
    groups, least = study.compared, study.options.least_uses
    cells = {(row["word"], row["code"]): (row["uses"], row["documents"]) for row in counts}
    codes = range(len(groups.names))
    in_run = {
        word: [cells.get((word, code), (0, 0))[0] for code in codes]
        for word in dict.fromkeys(word for word, _ in cells)
    }
    counted = study.in_corpus(in_run)
    for word in in_run:
        for code, (name, words) in enumerate(zip(groups.names, groups.words, strict=True)):
            uses, documents = cells.get((word, code), (0, 0))
            in_corpus = counted[word][code] if word in counted else None
            rate = None if in_corpus is None or not words else 1e6 * in_corpus / words
            row = {"word": word, "name": name, "place": code + 1, "uses": uses, "documents": documents}
            yield row | {"per_million": rate, "enough": uses >= least, "corpus_uses": in_corpus}


def _of_words(rows: pa.Table, words: list[str]) -> pa.Table:
    return rows.filter(pc.is_in(rows["word"], pa.array(words, pa.string())))
