"""Answers the page's calls. A map is named by its `terms`, and a use by its `place` among the map's."""

import base64
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property, lru_cache, partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from ..analysis.label import edits
from ..analysis.label.current import Label
from ..analysis.maps.projection import Method
from ..analysis.maps.scatter import Colouring
from ..analysis.maps.word_map import WordMap
from ..analysis.senses.tables import inventories, row_key, word_results
from ..api.run import Run
from ..api.runner import holding, restored
from ..compute.options import ComputeOptions
from ..compute.progress import note
from ..errors import InputError, StoreError
from ..export.occurrences import sheet_rows
from ..export.sheets import RowStream, write_csv
from ..inputs.labels import NO_LABEL, checked_label
from ..query.columns import FIELD, OWN, annotations
from ..query.finding import find_studied, groupings_of, refuse_absent, settings_of
from ..query.numerics import Integers
from ..query.occurrences import Occurrences
from ..query.options import Grain, WordOptions
from ..query.request import word_key, word_name
from ..query.space import space_settings
from ..report.charts import chart_style, saved_for_print
from ..store.header import digest
from ..store.manifests import Manifest, sound_manifests
from ..store.run import StoredRun
from ..wording import counted
from . import likeness, probing, start
from .labelling import Labelling
from .messages import for_the_page
from .probing import CONTEXT
from .senses import Senses
from .terms import Suggestions, Term, uses_of

Terms = tuple[Term, ...]
Answer = dict[str, Any]

_MOST_LINES, _SORTED_CHARACTERS, _LONGEST_VALUE = 500, 60, 200
_TAGS_SHOWN = ("lemma", "pos", "deprel")
# The page has these colourings whatever `--by` says, and keeps them up to date.
_LIVE = ("word", "label", "label_source", "cluster")
_ACCURACY = """
    SELECT word, layer, tested, accuracy, baseline, unlabelled FROM labelled_words
    WHERE word IN (SELECT word FROM labels WHERE token_id IN (SELECT unnest($ids::JSON::BIGINT[])))
    ORDER BY word
"""


class _TermMap(WordMap):
    """The map of a page's terms. Terms that are one word, as `Plane` and `plane` may be, count as one."""

    def __init__(self, run: StoredRun, options: WordOptions, terms: Terms) -> None:
        different: dict[tuple[str, str], Term] = {}
        for term in terms:
            different.setdefault(
                (term.kind, term.text if term.kind == "piece" else word_key(run, term.text)), term
            )
        self.terms = list(different.values())
        words: dict[str, Occurrences] = {}
        for term in self.terms:
            name = term.text if term.kind == "piece" else word_name(run, term.text)
            if term.kind in ("lemma", "piece") or name in words:
                name += f" ({term.kind})"
            words[name] = uses_of(run, term, options)
        super().__init__(words, options)

    @cached_property
    def fixed_colourings(self) -> list[Colouring]:
        """The colourings that no label or cluster changes: the word's, those of `--by`, and the others."""
        found: dict[str, Colouring] = {}
        for colouring in (self.word_colouring, *self.asked_colourings, *self.corpus_colourings()):
            found.setdefault(colouring.name, colouring)
        return list(found.values())


class Browser:
    """The explorer's request handlers: every public method is a call that the page can make.

    It is bound to the version of the store that `stamp` names. Make a new one after an append.
    """

    def __init__(self, run: Run, labelling: Labelling, options: WordOptions | None = None) -> None:
        options = options or WordOptions()
        self._run = run
        self._stored = stored = run._stored
        self._labelling = labelling
        self._options = options
        self.stamp = stamp_of(stored)
        is_field = find_studied(stored, (), replace(options, where=None)).request.columns.field
        fixed = [by for by in options.by if by not in _LIVE or is_field(by, of_sentences=False)]
        self._map = lru_cache(4)(partial(_TermMap, stored, replace(options, by=fixed)))
        self._senses = Senses(stored, options)
        self._typed_vectors = lru_cache(32)(partial(probing.typed_vectors, stored, options.pool))

    # The start page and the search.

    def overview(self) -> Answer:
        overview = start.overview(self._stored, self._options)
        return overview | {"stamp": self.stamp, "warnings": list(map(for_the_page, overview["warnings"]))}

    def lists(self) -> list[Answer]:
        return start.ranked_lists(self._stored, self._options)

    def suggest(self, typed: str) -> list[Answer]:
        return self._suggestions.beginning(typed)

    # A map and its lines.

    def uses(self, terms: Terms) -> Answer:
        """Return what stays the same while a map is shown. `colour` names the one to open with, if any."""
        found, options = self._map(terms), self._options
        facets = list(map(_as_json, found.fixed_colourings))
        notes = [f"The explorer was started for the uses with {options.where}."] if options.where else []
        colour = None
        if options.by:
            colour = options.by[0] if options.by[0] in _LIVE else found.asked_colourings[0].name
        return {
            "tokens": found.uses["token_id"].tolist(),
            "total": found.total,
            "facets": facets,
            "colour": colour,
            "notes": notes + list(map(for_the_page, found.notes)),
        }

    def points(self, terms: Terms, layer: int, method: Method) -> Answer:
        projection = self._map(terms).projection(layer, method)
        x, y = projection.points.round(4).T.tolist()
        transform = space_settings(self._stored, self._options)["space"]
        return {"x": x, "y": y, "share": projection.share, "caveat": projection.caveat, "space": transform}

    def lines(self, terms: Terms, places: list[int]) -> list[Answer]:
        return _lines(self._some(terms, places[:_MOST_LINES]))

    def order(self, terms: Terms, side: Literal["left", "right"]) -> list[int]:
        """Sort the places alphabetically by the words on that side, from the nearest outwards."""
        left, _, right = self._map(terms).uses.lines(_SORTED_CHARACTERS)
        if side == "left":
            keys = [" ".join(reversed(text.casefold().split())) for text in left]
        else:
            keys = [" ".join(text.casefold().split()) for text in right]
        return sorted(range(len(keys)), key=keys.__getitem__)

    # A word's senses.

    def senses(self, term: Term, layer: int, grain: Grain | None = None) -> Answer:
        """Return a word's senses, and as `facet` the colouring of its map by them."""
        answer, colouring = self._senses.shown(self._map((term,)), term.text, layer, grain)
        return answer | {"facet": _as_json(colouring)}

    def label_sense(
        self, term: Term, layer: int, grain: Grain | None, identity: str, sense: int, label: str
    ) -> Answer:
        """Give a sense's uses a label. It counts as the model's, since the user has not read them all."""
        terms, name = (term,), _label_name(label)
        found = self._map(terms)
        (uses,) = found.words.values()
        spans = self._senses.members(uses, term.text, layer, grain, identity, sense)
        way = self._way_to_label(terms, found.uses)
        return self._step(
            terms, edits.give_label(self._stored, spans, name, of_cluster=True, **way), found.uses
        )

    # Labels and clusters.

    def version(self) -> str:
        return self._labelling.version()

    def marks(self, terms: Terms) -> Answer:
        """Return what users change: the labels and the clusters."""
        found, labelling = self._map(terms), self._labelling
        # Read first, so that the page asks again after any change that the labels below may lack.
        version, updating = labelling.version(), labelling.updating
        labels = labelling.labels()
        tokens = found.uses["token_id"].tolist()
        accuracy = []
        if labelled := [token for token in tokens if token in labels]:
            with suppress(StoreError):  # there is none while the tables are behind the labels
                accuracy = self._stored.database.rows(_ACCURACY, {"ids": str(labelled)})
        return {
            "version": version,
            "session": labelling.session,
            "updating": updating,
            "trouble": labelling.trouble,
            "facets": list(
                map(
                    _as_json,
                    [
                        *found.label_colourings(labels),
                        *found.cluster_colourings(),
                        *self._senses.colourings(found),
                    ],
                )
            ),
            "sources": [labels[token].source if token in labels else None for token in tokens],
            "confidence": [labels[token].confidence if token in labels else None for token in tokens],
            "accuracy": accuracy,
        }

    def label(self, terms: Terms, places: list[int], label: str, read: Sequence[int] = ()) -> Answer:
        """Give these uses a label. A guess of the model's gets it only if it is among those that were `read`.

        So a label that is typed over a wide selection does not make the model's work pass for the user's.
        The answer's `guesses` are the places that were left alone.
        """
        name = _label_name(label)
        labels = self._labels_at(terms, places)
        guesses = {place for place in labels if labels[place].source == "spread"}.difference(read)
        places = [place for place in places if place not in guesses]
        uses = self._some(terms, places)
        edit = edits.give_label(self._stored, _spans(uses), name, **self._way_to_label(terms, uses))
        if edit.passed_over:
            note(
                f"{edit.passed_over:,} of {len(places):,} got no label. A label goes on one whole word, and "
                "in a run with marked targets on a target."
            )
        return self._step(terms, edit, uses) | {"guesses": sorted(guesses)}

    def confirm(self, terms: Terms, places: list[int], shown: list[str]) -> Answer:
        """Make these guesses the user's own, if they still are the labels that the page has `shown`."""
        labels = self._labels_at(terms, places)
        guesses = {place: label.label for place, label in labels.items() if label.source == "spread"}
        same = [place for place, label in zip(places, shown, strict=False) if guesses.get(place) == label]
        changed = len(places) - len(same)
        if changed:
            note(f"Guesses that changed while you read them are not confirmed: {changed:,}.")
        uses = self._some(terms, same)
        read = dict(zip(uses["token_id"].tolist(), (labels[place] for place in same), strict=True))
        return self._step(terms, edits.confirm_guesses(self._stored, _spans(uses), read), uses)

    def remove(self, terms: Terms, places: list[int]) -> Answer:
        """Take these uses' labels away, whether they were given or guessed."""
        uses = self._some(terms, list(self._labels_at(terms, places)))
        edit = edits.remove_labels(self._stored, _spans(uses), self._labelling.labels())
        return self._step(terms, edit, uses)

    def rename(self, terms: Terms, old: str, new: str) -> Answer:
        """Rename a label of the map's words, or merge it with another. The answer has the new `label`."""
        name = _label_name(new)
        labels = self._labels_at(terms)
        uses = self._some(terms, [place for place in labels if labels[place].label == old])
        edit = edits.rename_label(self._stored, uses["token_id"].tolist(), old, name)
        return self._step(terms, edit, uses) | {"label": name}

    def spread(self, terms: Terms) -> Answer:
        """Have the labels of the map's words spread, and no other word's. Guesses come with the tables."""
        uses = self._some(terms, list(self._labels_at(terms)))
        return self._step(terms, edits.spread_words(self._stored, uses["token_id"].tolist()), uses)

    def undo(self, number: int) -> Answer:
        """Take back the change with this number. To redo it, undo the `number` in the answer."""
        edit = edits.undo(self._stored, number)
        self._labelling.follow(edit)
        if edit.passed_over:
            note(f"Labels that were changed elsewhere since then stay: {edit.passed_over:,}.")
        return {"number": edit.number}

    def catch_up(self) -> None:
        """Wait until the tables have followed the labels, unless another command holds the run."""
        self._labelling.catch_up()

    def cluster(self, terms: Terms, layer: int) -> list[str]:
        """Run `senses` on the map's words that have no clusters in this layer. Returns what it says."""
        if any(term.kind == "piece" for term in terms):
            raise InputError("Clusters are found for whole words, and this map has a word piece.")
        found = self._map(terms)
        said = []
        with self._labelling.turn(), holding(self._run._folder, ComputeOptions()):
            for term, uses in zip(found.terms, found.words.values(), strict=True):
                said += self._cluster_word(term.text, uses, self._stored.stored_layer(layer))
        return said

    # Questions about one use.

    def nearest(self, terms: Terms, place: int, layer: int) -> list[Answer]:
        """List the pieces of the whole corpus that are nearest to a use, in the map's space."""
        pieces, cosines = probing.nearest_pieces(self._some(terms, [place]), self._map(terms).space(layer))
        words = probing.whole_words(pieces)
        return [
            line | {"cosine": cosine, "is_word": line["token"] in words}
            for line, cosine in zip(_lines(pieces), cosines.tolist(), strict=True)
        ]

    def maskable(self, terms: Terms, place: int) -> list[Answer]:
        return probing.maskable(self._some(terms, [place]))

    def pseudoword(self, terms: Terms, place: int, mask: tuple[int, int] | None) -> Answer:
        return probing.predictions(self._some(terms, [place]), mask)

    def place(self, terms: Terms, sentence: str, layer: int, method: Method) -> Answer:
        """Say where a word of a typed sentence falls, and how near the map's uses are to it.

        The sentence is read alone, and so as a first segment.
        """
        found = self._map(terms)
        spellings = {
            term.text: found.uses["word"][found.uses["word_number"] == number]
            for number, term in enumerate(found.terms)
        }
        text, (start, end) = probing.marked_in(sentence, spellings)
        space = found.space(layer)
        vector = space.apply(self._typed_vectors(text, (start, end))[space.layer])
        x, y = found.projection(layer, method).place(vector)[0].tolist()
        counts = self._stored.provenance["counts"]
        line = {"left": text[:start], "word": text[start:end], "right": text[end:]}
        nearness = asdict(likeness.nearness(found.uses, space, vector[0]))
        return {"x": x, "y": y, "paired": 2 * counts["pairs"] > counts["singles"]} | line | nearness

    def search(
        self,
        like: list[int | str],
        unlike: list[int | str],
        layer: int,
        top: int,
        other_words: bool = False,
        all_words: bool = False,
    ) -> Answer:
        """Search by example. An example is a token, or a sentence with a word in square brackets."""
        options = likeness.search_options(self._stored, self._options, like, unlike, all_words)
        options = replace(options, layer=layer, top=min(top, _MOST_LINES), other_words=other_words)
        return likeness.search(self._stored, options, _lines)

    # Downloads, in base 64.

    def csv(
        self, terms: Terms, places: list[int], layer: int, method: Method, cluster_layer: int | None = None
    ) -> str:
        """Return these uses as `export` writes them, with their points and the clusters that the page shows.

        Those are of `cluster_layer`, or else of the map's layer. A use that has none there gets no other's.
        """
        uses = self._some(terms, places)
        layer = self._stored.stored_layer(layer)
        x, y = self._map(terms).projection(layer, method).points[places].T
        points = {"layer": np.full(len(uses), layer), "x": x, "y": y}
        rows = sheet_rows(uses, CONTEXT, self._labelling.labels())
        cluster_layer = layer if cluster_layer is None else cluster_layer
        clusters = self._map(terms).clusters().get(cluster_layer, {})
        if "cluster_layer" in rows.column_names and self._stored.contents().parts("senses"):
            senses = [clusters[token].sense if token in clusters else None for token in uses["token_id"]]
            layers = [None if sense is None else cluster_layer for sense in senses]
            for name, column in {"cluster": senses, "cluster_layer": layers}.items():
                rows = rows.set_column(rows.column_names.index(name), name, pa.array(column, pa.int64()))
        rows = rows.rename_columns([FIELD + name if name in points else name for name in rows.column_names])
        for name, values in points.items():
            rows = rows.append_column(name, pa.array(values))
        for senses_shown in self._senses.colourings(self._map(terms)):  # those that the run does not store
            names = np.take(senses_shown.values, senses_shown.codes)[places]
            rows = rows.append_column(senses_shown.name, pa.array(names))
        file = io.BytesIO()
        write_csv(file, RowStream([rows], len(uses)))
        return base64.b64encode(file.getvalue()).decode()

    def picture(
        self,
        terms: Terms,
        places: list[int],
        layer: int,
        method: Method,
        colour: str,
        format: Literal["svg", "png"],
        filters: Sequence[str] = (),
    ) -> str:
        """Draw these uses, and name the `filters` that chose them.

        `colour` must be one of the page's, since any other `--by` could be SQL.
        """
        found = self._map(terms)
        marks = [*found.label_colourings(self._labelling.labels()), *found.cluster_colourings()]
        marks += self._senses.colourings(found)
        colourings = {colouring.name: colouring for colouring in (*found.fixed_colourings, *marks)}
        if colour not in colourings:
            raise InputError(f"The map has no colour {colour!r:.60}: choose from {', '.join(colourings)}.")
        with chart_style():
            figure = found.figure(colourings[colour], method, layer, self._checked(terms, places), filters)
            return base64.b64encode(saved_for_print(figure, format)).decode()

    @cached_property
    def _suggestions(self) -> Suggestions:
        return Suggestions(self._stored, self._options)

    def _cluster_word(self, word: str, uses: Occurrences, layer: int) -> list[str]:
        """Cluster one word as the map has it. No saved result is replaced by one with other settings.

        One that is stale is computed again as it was asked for, and so keeps its clusters and its shares.
        """
        stored, options = self._run._stored, self._options
        keywords = settings_of(uses)
        keywords.update(layer=layer, pool=options.pool, space=options.space)
        saved = _saved_senses(stored, word, keywords)
        if saved and saved.name in stored.results():
            return [f"“{word}” has saved clusters in layer {layer}, which are shown."]
        if saved:
            keywords = restored(saved.asked, stored.location)
        keywords["words"] = [word]
        result = self._run.senses(**keywords)
        (count,) = result.table("sense_words")["clusters"]
        found = f"The uses of “{word}” form {counted(count, 'cluster')} in layer {layer}."
        return [found, *map(for_the_page, result.notes)]

    def _way_to_label(self, terms: Terms, uses: Occurrences) -> dict[str, Any]:
        """Return the unit and the key that a word's first label gives it: those of a lemma, or the usual."""
        found = self._map(terms)
        if not len(uses) or found.terms[uses["word_number"][0]].kind in ("word", "piece"):
            return {}
        settings = settings_of(list(found.words.values())[uses["word_number"][0]])
        return {"unit": settings["unit"], "key": settings["key"]}

    def _labels_at(self, terms: Terms, places: Sequence[int] | None = None) -> dict[int, Label]:
        """Return the labels that these uses have, by place; by default those of the whole map."""
        tokens = self._map(terms).uses["token_id"].tolist()
        labels = self._labelling.labels()
        wanted = range(len(tokens)) if places is None else self._checked(terms, places).tolist()
        return {place: labels[tokens[place]] for place in wanted if tokens[place] in labels}

    def _step(self, terms: Terms, edit: edits.Edit, uses: Occurrences) -> Answer:
        """Have the tables follow an edit of these uses, and return what the page keeps for its Undo."""
        self._labelling.follow(edit)
        changed = [asdict(self._map(terms).terms[number]) for number in np.unique(uses["word_number"])]
        return {"number": edit.number, "what": edit.what, "terms": changed}

    def _some(self, terms: Terms, places: Sequence[int]) -> Occurrences:
        return self._map(terms).uses[self._checked(terms, places)]

    def _checked(self, terms: Terms, places: Sequence[int]) -> Integers:
        if places and not 0 <= min(places) <= max(places) < len(self._map(terms).uses):
            raise InputError("The map has no such occurrence.")
        return np.array(places, np.int64)


def check_options(run: StoredRun, options: WordOptions) -> None:
    """Refuse bad options in the terminal, before any page opens."""
    uses = find_studied(run, options.words, options)
    groupings_of(uses, options)
    space_settings(run, options)
    refuse_absent(uses)


def stamp_of(run: StoredRun) -> str:
    """Return a name for this version of the run's texts and vectors."""
    header = run.header
    return digest([header.fingerprints, header.tokens, header.layers])[:16]


def _saved_senses(run: StoredRun, word: str, settings: dict[str, Any]) -> Manifest | None:
    """Find the result that `senses` of this word with these settings would replace.

    That is the word's own, stale or not, or else an inventory that holds and has the word.
    """
    alike = {
        result.name: result
        for result in sound_manifests(run.location)
        if result.analysis == "senses" and row_key(result.options) == row_key(settings)
    }
    for result in word_results(alike):
        if word_key(run, result.options["word"]) == word_key(run, word):
            return result
    for result in inventories(alike):
        rows = run.database.rows("FROM sense_words WHERE word = $word", {"word": word_name(run, word)})
        if any(row_key(settings).items() <= row.items() for row in rows):
            return result
    return None


def _lines(uses: Occurrences) -> list[Answer]:
    """Return each use's line, with its document, its metadata as they were stored, and a few annotations."""
    tags = (
        [] if uses.request.unit == "targets" else [tag for tag in _TAGS_SHOWN if tag in annotations(uses.run)]
    )
    found = uses.select(*(f"{OWN}.{name}" for name in ("document", "metadata", *tags)))
    columns = [column.to_pylist() for column in found.columns]
    lines = []
    for token, left, word, right, document, metadata, *values in zip(
        uses["token_id"].tolist(), *uses.lines(CONTEXT, ellipsis=True), *columns, strict=True
    ):
        named = [*json.loads(metadata or "{}").items(), *zip(tags, values, strict=True)]
        fields = [(name, _as_text(value)) for name, value in named if value not in (None, "")]
        lines.append(
            {
                "token": token,
                "left": left,
                "word": word,
                "right": right,
                "document": document,
                "fields": fields,
            }
        )
    return lines


def _as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text[:_LONGEST_VALUE]


def _as_json(colouring: Colouring) -> Answer:
    """`asdict` would copy each of up to 100,000 codes."""
    return vars(colouring) | {"styles": list(map(asdict, colouring.styles))}


def _spans(uses: Occurrences) -> list[edits.Span]:
    return list(zip(*(uses[name].tolist() for name in ("token_id", "word_start", "word_end")), strict=True))


def _label_name(typed: str) -> str:
    name = checked_label(typed)
    if name in ("", NO_LABEL):
        raise InputError(f"A label cannot be empty or {NO_LABEL}. To take labels away, press Remove.")
    return name
