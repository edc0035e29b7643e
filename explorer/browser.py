"""The page's calls. A map is named by its `terms`, and an occurrence by its `place` among theirs."""

import base64
import io
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np

from ..analysis.label import edits
from ..analysis.label.current import Label
from ..analysis.maps.facets import Facet, cluster_columns, cluster_facets, label_facets
from ..analysis.maps.old_projection import Method
from ..analysis.maps.old_word_map import WordMap
from ..analysis.maps.uses import Term, Uses, find_uses, items_of
from ..analysis.occurrences import coverage_notes
from ..api.run import Run
from ..compute.progress import note
from ..errors import InputError
from ..export.occurrences import sheet_rows as rows_of
from ..export.sheets import RowStream as Table
from ..export.sheets import write_csv
from ..inputs.labels import NO_LABEL, checked_label
from ..report.charts import chart_style, saved_for_print
from ..store.header import digest
from ..store.run import StoredRun
from . import probing, start
from .clusters import find_clusters
from .labelling import Labelling
from .lines import CONTEXT, concordance, sorted_places
from .suggestions import suggestions

Terms = tuple[Term, ...]
Answer = dict[str, Any]

_MOST_LINES = 500
_BY_SPELLING = "Each spelling is clustered by itself, with all its uses in the run, on this map or not."
_ACCURACY = """
    SELECT word, layer, tested, accuracy, baseline, unlabelled FROM labelled_words
    WHERE word IN (SELECT word FROM labels WHERE token_id IN (SELECT unnest($ids::JSON::BIGINT[])))
    ORDER BY word
"""


class Browser:
    """Answers a page's calls about the texts that the run had when this was made, which `stamp` names."""

    def __init__(self, run: Run, labelling: Labelling) -> None:
        self._run = run
        self._labelling = labelling
        self._reading = _Reading(run._stored)
        self.stamp = _stamp(self._reading.run)

    @property
    def _stored(self) -> StoredRun:
        return self._reading.run

    def _map(self, terms: Terms) -> WordMap:
        return self._reading.word_map(terms)

    def overview(self) -> Answer:
        return start.overview(self._stored) | {"stamp": self.stamp}

    def lists(self) -> list[Answer]:
        return start.ranked_lists(self._stored)

    def suggest(self, typed: str) -> list[Answer]:
        return suggestions(self._stored, typed)

    def uses(self, terms: Terms) -> Answer:
        found = self._map(terms)
        words = [term.text for term in terms if term.kind == "word"]
        return {
            "tokens": found.uses.columns["token_id"].tolist(),
            "total": sum(found.uses.totals),
            "facets": list(map(_plain, found.facets)),
            "notes": found.uses.sample_notes + coverage_notes(self._stored, words),
        }

    def points(self, terms: Terms, layer: int, method: Method) -> Answer:
        layout = self._map(terms).layout(layer, method)
        x, y = layout.points.round(4).T.tolist()
        return {"x": x, "y": y, "caveat": layout.caveat}

    def lines(self, terms: Terms, places: list[int]) -> list[Answer]:
        return concordance(self._stored, self._some(terms, places[:_MOST_LINES]))

    def order(self, terms: Terms, side: Literal["left", "right"]) -> list[int]:
        return sorted_places(self._stored, self._map(terms).uses, side)

    def version(self) -> str:
        return self._labelling.version()

    def marks(self, terms: Terms) -> Answer:
        """What users change: the labels and the clusters."""
        run, uses, labelling = self._stored, self._map(terms).uses, self._labelling
        version, updating, labels = labelling.version(), labelling.updating, labelling.labels()
        each = list(map(labels.get, uses.columns["token_id"].tolist()))
        labelled = [token for token in uses.columns["token_id"].tolist() if token in labels]
        return {
            "version": version,
            "session": labelling.session,
            "updating": updating,
            "trouble": labelling.trouble,
            "facets": list(map(_plain, [*label_facets(run, uses, labels), *cluster_facets(run, uses)])),
            "sources": [one and one.source for one in each],
            "confidence": [one and one.confidence for one in each],
            "accuracy": run.database.rows(_ACCURACY, {"ids": str(labelled)}) if labelled else [],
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
        items = items_of(self._stored, uses.terms[uses.columns["term"][0]]) if places else None
        edit = edits.give_label(
            self._stored, _spans(uses), name, **({"key": items.key.name, "unit": items.unit} if items else {})
        )
        if edit.passed_over:
            note(
                f"{edit.passed_over:,} of {len(places):,} got no label. A label goes on one whole word, and "
                "in a run with marked targets on a target."
            )
        return self._step(edit, uses) | {"guesses": sorted(guesses)}

    def confirm(self, terms: Terms, places: list[int], shown: list[str]) -> Answer:
        """Make these guesses the user's own, if they still are the labels that the page has `shown`."""
        labels = self._labels_at(terms, places)
        guesses = {place: label.label for place, label in labels.items() if label.source == "spread"}
        same = [place for place, label in zip(places, shown, strict=False) if guesses.get(place) == label]
        if changed := len(places) - len(same):
            note(f"Guesses that changed while you read them are not confirmed: {changed:,}.")
        uses = self._some(terms, same)
        return self._step(edits.confirm_guesses(self._stored, _spans(uses)), uses)

    def remove(self, terms: Terms, places: list[int]) -> Answer:
        """Take these uses' labels away, whether they were given or guessed."""
        uses = self._some(terms, list(self._labels_at(terms, places)))
        return self._step(edits.remove_labels(self._stored, _spans(uses)), uses)

    def rename(self, terms: Terms, old: str, new: str) -> Answer:
        """Rename a label of the map's words, or merge it with another. The answer has the new `label`."""
        name, labels = _label_name(new), self._labels_at(terms)
        uses = self._some(terms, [place for place in labels if labels[place].label == old])
        edit = edits.rename_label(self._stored, uses.columns["token_id"].tolist(), old, name)
        return self._step(edit, uses) | {"label": name}

    def spread(self, terms: Terms) -> Answer:
        """Have the labels of the map's words spread, and no other word's. Guesses come with the tables."""
        uses = self._some(terms, list(self._labels_at(terms)))
        return self._step(edits.spread_words(self._stored, uses.columns["token_id"].tolist()), uses)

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
        """Cluster the map's words, in every spelling of a lemma. Returns what there is to say of them."""
        uses = self._map(terms).uses
        if any(term.kind == "piece" for term in terms):
            raise InputError("Clusters are found for whole words, and this map has a word piece.")
        words = [term.text for term in terms if term.kind == "word"]
        words += sorted(set(uses.columns["word"][[terms[at].kind != "word" for at in uses.columns["term"]]]))
        with self._labelling.turn():
            said = find_clusters(self._run, words, layer)
        by_spelling = [_BY_SPELLING] * any(term.kind != "word" for term in terms)
        return by_spelling + said

    def nearest(self, terms: Terms, place: int, layer: int) -> list[Answer]:
        found = self._some(terms, [place]).occurrences
        return probing.nearest_lines(self._stored, found, self._stored.stored_layer(layer))

    def maskable(self, terms: Terms, place: int) -> list[Answer]:
        return probing.maskable(self._stored, self._some(terms, [place]))

    def pseudoword(self, terms: Terms, place: int, mask: tuple[int, int]) -> Answer:
        return probing.predictions(self._stored, self._some(terms, [place]), mask)

    def place(self, terms: Terms, sentence: str, layer: int, method: Method) -> Answer:
        """Where a word of the user's own sentence falls."""
        found, run = self._map(terms), self._stored
        text, (start, end) = probing.marked_in(sentence, found.uses)
        vector = self._reading.typed_vectors(text, (start, end))[run.layers.index(run.stored_layer(layer))]
        x, y = found.layout(layer, method).place(vector[None].astype(np.float64))[0].tolist()
        paired = 2 * run.provenance["counts"]["pairs"] > run.provenance["counts"]["singles"]
        return {
            "x": x,
            "y": y,
            "left": text[:start],
            "word": text[start:end],
            "right": text[end:],
            "paired": paired,
        }

    def csv(self, terms: Terms, places: list[int], layer: int, method: Method) -> str:
        """In base 64."""
        run, found, file = self._stored, self._map(terms), io.BytesIO()
        some = self._some(terms, places)
        x, y = found.layout(layer, method).points[places].T
        layer = run.stored_layer(layer)
        more = cluster_columns(run, some.columns["token_id"].tolist(), layer)
        more |= {"layer": [layer] * len(x), "x": x, "y": y}
        write_csv(file, Table([rows_of(run, some.columns, self._labelling.labels(), CONTEXT, more)], len(x)))
        return base64.b64encode(file.getvalue()).decode()

    def picture(
        self,
        terms: Terms,
        places: list[int],
        layer: int,
        method: Method,
        colour: str,
        format: Literal["svg", "png"],
    ) -> str:
        """In base 64."""
        found = self._map(terms)
        facet = found.facet(colour, self._labelling.labels(), layer)
        with chart_style():
            figure = found.figure(layer, method, facet, self._checked(terms, places))
            return base64.b64encode(saved_for_print(figure, format)).decode()

    def _labels_at(self, terms: Terms, places: Sequence[int] | None = None) -> dict[int, Label]:
        """The labels that these uses have, by place; by default those of the whole map."""
        tokens, labels = self._map(terms).uses.columns["token_id"].tolist(), self._labelling.labels()
        wanted = range(len(tokens)) if places is None else self._checked(terms, places).tolist()
        return {place: labels[tokens[place]] for place in wanted if tokens[place] in labels}

    def _step(self, edit: edits.Edit, uses: Uses) -> Answer:
        """Have the tables follow an edit of these uses, and return what the page keeps for its Undo."""
        self._labelling.follow(edit)
        changed = [vars(uses.terms[at]) for at in np.unique(uses.columns["term"])]
        return {"number": edit.number, "what": edit.what, "terms": changed}

    def _some(self, terms: Terms, places: Sequence[int]) -> Uses:
        return self._map(terms).uses[self._checked(terms, places)]

    def _checked(self, terms: Terms, places: Sequence[int]) -> Any:
        if places and not 0 <= min(places) <= max(places) < len(self._map(terms).uses):
            raise InputError("The map has no such occurrence.")
        return np.array(places, np.int64)


class _Reading:
    """One opening of the run, with the maps and vectors that were last made from it."""

    def __init__(self, run: StoredRun) -> None:
        self.run = run
        self.word_map = lru_cache(4)(lambda terms: WordMap(run, find_uses(run, terms)))
        self.typed_vectors = lru_cache(32)(partial(probing.typed_vectors, run))


def stamp_of(run: Run) -> str:
    """A name for the run's texts and vectors as they are at this moment."""
    return _stamp(run._stored)


def _stamp(run: StoredRun) -> str:
    header = run.header
    return digest([header.fingerprints, header.tokens, header.layers])[:16]


def _spans(uses: Uses) -> list[edits.Span]:
    found = uses.occurrences
    return list(zip(found.rows.tolist(), found.starts.tolist(), found.ends.tolist(), strict=True))


def _label_name(typed: str) -> str:
    name = checked_label(typed)
    if name in ("", NO_LABEL):
        raise InputError(f"A label cannot be empty or {NO_LABEL}. To take labels away, press Remove.")
    return name


def _plain(facet: Facet) -> Answer:
    return vars(facet) | {"styles": list(map(vars, facet.styles))}
