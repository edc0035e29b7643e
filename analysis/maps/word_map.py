"""`WordMap`: the uses of a few words, projected in any layer and coloured by anything that groups them."""

import json
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from matplotlib.figure import Figure

from ...errors import InputError
from ...query.bins import natural
from ...query.columns import FIELD, OWN, annotations, word_layer
from ...query.finding import coverage_notes, find_studied, groupings_of, refuse_absent
from ...query.groups import groups_of
from ...query.numerics import Integers, numbered
from ...query.occurrences import Occurrences, concatenated
from ...query.options import WordOptions
from ...query.request import word_key, word_name
from ...query.space import Space, word_space
from ...sql.corpus_size import is_sample, listed_words
from ...sql.fields import typed_fields
from ...store.run import StoredRun
from ...store.schema import DOCUMENTS, SENTENCES
from .projection import Method, Projection, project
from .scatter import Colouring, brief, cluster_name, colour_groups, colour_names, scatter

MOST_POINTS, MOST_WORDS = 100_000, 12
_CAPTION_WIDTH, _MOST_FILTER_LINES = 56, 6
_METHOD_NAMES = {"pca": "PCA", "tsne": "t-SNE"}
# The columns that tell uses apart. A treebank's words can share their tokens.
_NAMING = ("token_id", "token_count", "word_id", "target_id")
# Of one use's clusters in a layer, the last is the one that the column `cluster` prefers.
_CLUSTERS = """
    SELECT layer, token_id, word || coalesce(' (' || word_key || ')', '') AS clustered, sense,
        coalesce(name, '') AS name
    FROM (
        SELECT senses.*, name FROM senses LEFT JOIN sense_clusters AS named
            ON (senses.layer, senses.word, senses.sense) = (named.layer, named.word, named.sense)
            AND senses.word_key IS NOT DISTINCT FROM named.word_key
            AND senses.of_targets IS NOT DISTINCT FROM named.of_targets
        WHERE token_id IN (SELECT unnest($ids::JSON::BIGINT[]))
    )
    ORDER BY word_key IS NOT DISTINCT FROM $key, coalesce(of_targets, false) = $targets,
        word_start - word_end, word, word_key NULLS FIRST
"""


class Labelled(Protocol):
    """A use's label, and whether it was `given` or `spread`."""

    @property
    def label(self) -> str: ...
    @property
    def source(self) -> str: ...


class Cluster(NamedTuple):
    """A use's cluster: the word that was clustered, the cluster's number, and the model's name for it."""

    word: str
    sense: int
    name: str


class WordMap:
    """A map of some `words`, each given by its name on the map and its uses. `options` say how to read them.

    `uses` has the points, in corpus order, and its column `word_number` says whose each is. A use of two of
    the words is drawn once, for the rarer. Past `MOST_POINTS` the commonest words are sampled, so that a rare
    one beside them keeps its points; `total` counts them all.
    """

    def __init__(self, words: Mapping[str, Occurrences], options: WordOptions) -> None:
        if not 0 < len(words) <= MOST_WORDS:
            raise InputError(f"A map takes from 1 to {MOST_WORDS} words, and not {len(words)}.")
        self.words, self.options = dict(words), options
        self.notes: list[str] = []
        self.uses, self.total = self._points()
        self.run = self.uses.run
        self.layer = word_layer(self.run, options.layer)
        self._projections: dict[tuple[int, Method], Projection] = {}

    @classmethod
    def of(cls, run: StoredRun, words: Sequence[str], options: WordOptions) -> "WordMap":
        """Map the words that a command names."""
        named = {word_key(run, word): word for word in reversed(words)}
        different = [word for word in dict.fromkeys(words) if word in named.values()]
        return cls({word_name(run, word): find_studied(run, [word], options) for word in different}, options)

    def space(self, layer: int | None = None) -> Space:
        """Return the map's space in this layer, or by default in its own."""
        layer = self.layer if layer is None else layer
        return word_space(self.run, layer, self.options.pool, self.options.space)

    def projection(self, layer: int | None = None, method: Method = "pca") -> Projection:
        """Project the uses. Each picture faces the PCA of the map's own layer, so that points move little."""
        key = (self.layer if layer is None else self.run.stored_layer(layer)), method
        if key not in self._projections:
            made = project(self.uses, self.space(key[0]), method)
            self._projections[key] = made if key == (self.layer, "pca") else made.facing(self.projection())
        return self._projections[key]

    def figure(
        self,
        colouring: Colouring,
        method: Method,
        layer: int | None = None,
        shown: Integers | None = None,
        filters: Sequence[str] = (),
    ) -> Figure:
        """Draw the map, or the uses whose numbers are `shown`. Call it in `chart_style`.

        `filters` say in words what chose those. Words that the colours do not tell apart get a panel each.
        """
        drawn, space = len(self.uses if shown is None else shown), self.space(layer)
        count = f"{drawn:,} of {self.total:,}" if drawn < self.total else f"{drawn:,}"
        below = f"{_METHOD_NAMES[method]} of layer {space.layer}, {space.transform}; {count} occurrences"
        if repeats := drawn - len(np.unique(self.uses.origins[slice(None) if shown is None else shown])):
            below += f"\n{repeats:,} of them repeat another"
        if is_sample(self.run):
            below += "\nof a random sample of the corpus's uses"
        elif self._lacks_uses:
            below += "\nonly uses near a word that the run was made for"
        if conditions := [*filter(None, [self.options.where]), *filters]:
            text = f"Filter: {'; '.join(conditions)}"
            below += "\n" + textwrap.fill(text, _CAPTION_WIDTH, max_lines=_MOST_FILTER_LINES)
        title = ", ".join(map(brief, self.words))
        panels = self.word_colouring if len(self.words) > 1 and colouring.role != "word" else None
        return scatter(self.projection(layer, method).points, colouring, title, below, shown, panels)

    def colouring(
        self, name: str | None, labels: Mapping[int, Labelled], layer: int | None = None
    ) -> Colouring:
        """Return the colouring of this name, which is any `--by`. `labels` are by their first token.

        By default it is that of the options' `by`; or else the word, the label or the cluster, whichever
        first tells some points apart. `cluster` is of this layer, or else of the highest that has any.
        """
        if name is None and self.asked_colourings:
            return self.asked_colourings[0]
        layer = self.layer if layer is None else self.run.stored_layer(layer)
        clusters = sorted(self.cluster_colourings(), key=lambda colouring: colouring.layer != layer)
        by_label, by_source = self.label_colourings(labels)
        usual = [self.word_colouring, by_label, *clusters]
        if name is None:
            return next((colouring for colouring in usual if len(colouring.values) > 1), usual[0])
        known = {colouring.name: colouring for colouring in (*usual, by_source, *self.asked_colourings)}
        if clusters:
            known[self._own_name("cluster")] = clusters[0]
        if name in known:
            return known[name]
        return colour_groups(groups_of(self.uses, self.uses.grouping(name, "--colour"), None))

    @cached_property
    def word_colouring(self) -> Colouring:
        names = list(self.words)
        each = [names[number] for number in self.uses["word_number"]]
        return colour_names(self._own_name("word"), each, names, "word")

    @cached_property
    def asked_colourings(self) -> list[Colouring]:
        """A colouring for each of the options' `by`, in their `bins`."""
        groupings = groupings_of(self.uses, self.options)
        return [colour_groups(groups_of(self.uses, grouping, bins)) for grouping, bins in groupings.items()]

    def corpus_colourings(self) -> Iterator[Colouring]:
        """Yield a colouring for each field, attribute of sentences and annotation, and a few more."""
        request = self.uses.request
        fields = typed_fields(self.run, DOCUMENTS, request.date_format)
        roles = {FIELD + name: "field" for name in fields}
        for name in typed_fields(self.run, SENTENCES, request.date_format):
            if name not in fields and not request.columns.is_own(name):
                roles[name] = "field"
        # A marked target is no row of `words`, and so has no annotations.
        tags = [] if request.unit == "targets" else [name for name in annotations(self.run) if name != "head"]
        roles |= {f"{OWN}.{name}": name for name in ("document", "spelling", *tags, "segment", "position")}
        for name, role in roles.items():
            try:
                yield colour_groups(self.uses.groupby(name), role)
            except InputError as error:  # such as dates whose day and month cannot be told apart
                self.notes.append(str(error))

    def label_colourings(self, labels: Mapping[int, Labelled]) -> tuple[Colouring, Colouring]:
        """Colour by label, and by whether that was given or spread.

        Labels are in the order of `labels`, so that a new one does not change the others' colours.
        """
        found = [labels.get(token) for token in self.uses["token_id"].tolist()]
        names = [label.label if label else None for label in found]
        sources = [label.source if label else None for label in found]
        order = list(dict.fromkeys(label.label for label in labels.values()))
        spread = [place for place, source in enumerate(sources) if source == "spread"]
        return (
            replace(colour_names(self._own_name("label"), names, order, "label"), spread=spread),
            colour_names(self._own_name("label_source"), sources, ["given", "spread"], "label_source"),
        )

    def clusters(self) -> dict[int, dict[int, Cluster]]:
        """Return the uses' clusters, by layer and then by token.

        A use may have been clustered as a spelling and as a lemma. Then it has the cluster of the map's word.
        """
        layers: dict[int, dict[int, Cluster]] = {}
        for number, uses in enumerate(self.words.values()):
            key = uses.request.key
            values = {
                "ids": json.dumps(self.uses["token_id"][self.uses["word_number"] == number].tolist()),
                "key": key.name if key else None,
                "targets": uses.request.unit == "targets",
            }
            columns = self.run.database.columns(_CLUSTERS, values).values()
            for layer, token, word, sense, name in zip(*(column.tolist() for column in columns), strict=True):
                layers.setdefault(layer, {})[token] = Cluster(word, sense, name)
        return layers

    def cluster_colourings(self) -> list[Colouring]:
        """Colour by cluster, once for each layer in which some of the uses have one, the highest first."""
        tokens = self.uses["token_id"].tolist()
        colourings = []
        for layer, clusters in sorted(self.clusters().items(), reverse=True):
            pattern = "{0} {1}" if len({cluster.word for cluster in clusters.values()}) > 1 else "{1}"
            names = {
                token: pattern.format(word, cluster_name(sense, name))
                for token, (word, sense, name) in clusters.items()
            }
            order = sorted(set(names.values()), key=natural)
            colouring = colour_names(f"cluster.{layer}", list(map(names.get, tokens)), order, "cluster")
            colourings.append(replace(colouring, layer=layer))
        return colourings

    @cached_property
    def _lacks_uses(self) -> bool:
        """Whether a word of the map is not among the run's `--only-words`, and so has only some uses."""
        listed = {word_key(self.run, word) for word in listed_words(self.run)}
        asked = {
            word_key(self.run, word) for uses in self.words.values() for word in uses.request.words or ()
        }
        return bool(listed and asked - listed)

    def _own_name(self, column: str) -> str:
        """As in every `--by`, a metadata field has first right to its name."""
        is_field = self.uses.request.columns.field(column, of_sentences=False)
        return f"{OWN}.{column}" if is_field else column

    def _points(self) -> tuple[Occurrences, int]:
        """Return the uses to draw, and the number of all."""
        names, words = list(self.words), list(self.words.values())
        room = MOST_POINTS
        parts: list[Occurrences] = []
        for number in sorted(range(len(words)), key=lambda number: len(words[number])):
            uses = words[number]
            if not len(uses):
                refuse_absent(uses)
            drawn = uses.sample(room // (len(words) - len(parts)))
            room -= len(drawn)
            parts.append(drawn.with_columns(word_number=np.full(len(drawn), number)))
            if len(drawn) < len(uses):
                self.notes.append(
                    f"“{names[number]}” has {len(uses):,} occurrences. A random sample of {len(drawn):,} "
                    "is shown."
                )
            self.notes += coverage_notes(uses)
        points, total = concatenated(parts), sum(map(len, words))
        if _may_overlap(words):
            naming = [name for name in _NAMING if name in points.table.column_names]
            points = points[np.unique(_use_numbers([points], naming), return_index=True)[1]]
            blocks = [block for uses in words for block in uses.blocks()]
            total = int(_use_numbers(blocks, naming).max()) + 1
        return points[np.lexsort([points[name] for name in ("word_number", "word_start", "token_id")])], total


def _may_overlap(words: Sequence[Occurrences]) -> bool:
    """Different words have no use in common if they were found by one unit and key."""
    requests = [uses.request for uses in words]
    asked = [word_key(request.run, word) for request in requests for word in request.words or ()]
    return len(set(asked)) < len(asked) or len({(request.unit, request.key) for request in requests}) > 1


def _use_numbers(blocks: Sequence[Occurrences], naming: list[str]) -> Integers:
    """Number the blocks' rows from 0, with one number for all rows that are the same use."""
    return numbered(*(np.concatenate([block[name] for block in blocks]) for name in naming))
