"""The senses with which a word's page leads. They are those of `bertspace senses`.

A result that the run has is read. Any other is computed by that command's own steps, in a temporary folder:
looking at a word adds no result to the run, and so works while the run is read-only or held by a command.
"""

import re
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from typing import Any

from ..analysis.clustering import POINTS_A_CLUSTER, STABLE
from ..analysis.label.edits import Span
from ..analysis.maps.scatter import Colouring, cluster_name, colour_names
from ..analysis.maps.word_map import WordMap
from ..analysis.senses import SensesOptions
from ..analysis.senses.entry import OF_KIND, fate
from ..analysis.senses.steps import FOLLOWS, steps
from ..analysis.senses.tables import CLUSTERED_BY, FIRST, TABLES, TYPICAL, inventories, row_key, word_results
from ..compute.cluster import computing
from ..errors import InputError
from ..query.columns import FIELD
from ..query.finding import groupings_of, settings_of
from ..query.groups import groups_of
from ..query.occurrences import Occurrences
from ..query.options import Grain, WordOptions
from ..query.request import word_key
from ..query.space import space_settings
from ..sql.corpus_size import is_sample
from ..sql.fields import typed_fields
from ..store.database import Database
from ..store.header import digest
from ..store.location import Location
from ..store.manifests import Contents, Manifest
from ..store.results import Draft
from ..store.run import StoredRun
from ..store.schema import DOCUMENTS
from ..wording import counted
from .calls import turn_at

Row = dict[str, Any]

# Time is cut into so many periods, unless the explorer or a saved result has its own.
PERIODS = 12
_WORDS_KEPT, _MAPS_KEPT, _TYPICAL_LINES = 32, 4, 3
_NAMES_A_YEAR = re.compile(r"(?<![a-z])(year|yr|date|decade|century)(?![a-z])", re.IGNORECASE)
_COLOURINGS = {"coarse": "coarser senses", "usual": "the model's senses", "fine": "finer senses"}
_OF_WORD = f"WHERE word = $word AND {OF_KIND}"
_MEMBERS = f"""
    SELECT sense, token_id, word_start, word_end FROM senses {_OF_WORD}
    ORDER BY token_id, word_start, word_end
"""


@dataclass(frozen=True)
class WordSenses:
    """One word's rows in the tables of `senses`, and the `settings` that they were made with.

    `figures` is its row of `sense_words`, and `members` has each use's sense and span.
    """

    settings: Row
    figures: Row
    clusters: list[Row]
    members: list[tuple[int, Span]]
    examples: list[Row]
    shares: list[Row]
    dates: list[Row]

    @classmethod
    def read(cls, database: Database, word: str, settings: Row) -> "WordSenses":
        values = {"word": word} | row_key(settings)

        def rows(table: str, order: str) -> list[Row]:
            return database.rows(f"FROM {table} {_OF_WORD} ORDER BY {order}", values)

        senses, *spans = (column.tolist() for column in database.columns(_MEMBERS, values).values())
        return cls(
            settings,
            rows("sense_words", "word")[0],
            rows("sense_clusters", "sense"),
            list(zip(senses, zip(*spans, strict=True), strict=True)),
            rows("sense_examples", "sense, rank"),
            rows("sense_shares", "field, place, sense"),
            rows("sense_dates", "field, sense"),
        )

    @property
    def grain(self) -> Grain | None:
        """How finely the uses were divided, or None if the user chose the number of clusters."""
        return None if self.settings["clusters"] else self.settings.get("grain", "usual")

    @property
    def identity(self) -> str:
        """A name for this division of the uses."""
        return digest(self.members)[:16]


class Senses:
    """Finds the senses of a map's word, and keeps the colourings of those that the run does not store."""

    def __init__(self, run: StoredRun, options: WordOptions) -> None:
        self._run, self._options = run, options
        self._computing = threading.Lock()
        self._computed = lru_cache(_WORDS_KEPT)(self._compute)
        self._offered = lru_cache(_MAPS_KEPT)(lambda words: dict[str, Colouring]())

    def colourings(self, found: WordMap) -> list[Colouring]:
        """Return the colourings by sense that this map has been given, beyond those of stored clusters."""
        offered = self._offered(tuple(found.words))
        return sorted(offered.values(), key=lambda colouring: colouring.name != _COLOURINGS["usual"])

    def shown(self, found: WordMap, word: str, layer: int, grain: Grain | None) -> tuple[Row, Colouring]:
        """Return what the page says of the word's senses, and the map's colouring by them."""
        (uses,) = found.words.values()
        senses = self.of(uses, word, layer, grain)
        field = senses.dates[0]["field"] if senses.dates else None
        answer = {
            "identity": senses.identity,
            "layer": senses.settings["layer"],
            "grain": senses.grain,
            "senses": [_sense(senses, cluster, field) for cluster in senses.clusters],
            "too_few": _too_few(senses),
            "cautions": list(_cautions(senses)),
            "field": field and field.removeprefix(FIELD),
            "periods": _periods(senses, field),
            "is_sample": is_sample(self._run),
        }
        return answer, self._colouring(found, senses)

    def members(
        self, uses: Occurrences, word: str, layer: int, grain: Grain | None, identity: str, sense: int
    ) -> list[Span]:
        """Return the uses of one sense, if the senses still are those of the `identity` that was shown."""
        senses = self.of(uses, word, layer, grain)
        if senses.identity != identity:
            raise InputError("The senses of this word have changed since they were shown. Reload the page.")
        return [span for number, span in senses.members if number == sense]

    def of(self, uses: Occurrences, word: str, layer: int, grain: Grain | None) -> WordSenses:
        """Return a word's senses. With no `grain` they are those that the run has, or else the usual ones."""
        options = replace(self._options, layer=layer)
        settings = settings_of(uses) | space_settings(self._run, options)
        stored = _stored_senses(self._run, word, settings)
        if stored and grain not in (None, stored.grain):
            settings["seed"], stored = stored.settings["seed"], None
        if stored and (stored.dates or len(stored.clusters) == 1):
            return stored
        by, bins = self._time(uses)
        if stored and not by:
            return stored
        settings["grain"] = grain or "usual"
        if stored:
            settings |= {name: stored.settings[name] for name in ("clusters", "seed")}
            settings["grain"] = stored.grain or "usual"
        with turn_at(self._computing, "waiting for another word"):
            computed = self._computed(SensesOptions(words=(word,), by=by, bins=bins, **settings))
        # Stored senses that lack dates get them from the same computation, unless that divides the uses
        # otherwise, as it does for the results of earlier releases.
        return stored if stored and stored.members != computed.members else computed

    def _time(self, uses: Occurrences) -> tuple[tuple[str, ...], str | None]:
        """Return the `by` and `bins` that date the uses: the explorer's own, or else a field of time."""
        for grouping, bins in groupings_of(uses, self._options).items():
            if groups_of(uses, grouping, bins).ordered:
                return (grouping.name,), bins.written if bins else None
        if field := time_field(self._run, self._options.date_format):
            return (FIELD + field,), str(PERIODS)
        return (), None

    def _compute(self, options: SensesOptions) -> WordSenses:
        with tempfile.TemporaryDirectory(prefix="bertspace-senses-") as folder, computing(options):
            (step,) = steps(self._run, options)
            scratch = Location(folder)
            parts = list(step.compute(Draft(replace(self._run, location=scratch), step.name, "tables")))
            database = Database.of_parts(scratch, TABLES, parts)
            return WordSenses.read(database, step.settings["word"], dict(step.settings))

    def _colouring(self, found: WordMap, senses: WordSenses) -> Colouring:
        """Colour the map by these senses. If the run's own clusters colour it so already, return that."""
        names = {row["sense"]: cluster_name(row["sense"], row["name"]) for row in senses.clusters}
        at_token = {token: names[sense] for sense, (token, _, _) in senses.members}
        each = [at_token.get(token) for token in found.uses["token_id"].tolist()]
        name, layer = _COLOURINGS[senses.grain or "usual"], senses.settings["layer"]
        if layer != found.layer:
            name += f" in layer {layer}"
        colouring = colour_names(name, each, list(names.values()), "sense")
        for stored in found.cluster_colourings():
            if (stored.layer, stored.values, stored.codes) == (layer, colouring.values, colouring.codes):
                return stored
        if len(names) > 1:
            self._offered(tuple(found.words))[name] = colouring
        return colouring


def time_field(run: StoredRun, date_format: str | None) -> str | None:
    """Return the documents' field of time: one of dates, or a number with a name such as `year`."""
    fields = typed_fields(run, DOCUMENTS, date_format)
    dates = [name for name in fields if fields[name].reading.type in ("DATE", "TIMESTAMP")]
    numbers = [name for name in fields if fields[name].reading.type in ("BIGINT", "DOUBLE")]
    named = [name for name in (*dates, *numbers) if _NAMES_A_YEAR.search(name)]
    # The shortest name is the plainest: `year`, and not `year_of_birth`.
    return min(named or dates, key=len, default=None)


def _stored_senses(run: StoredRun, word: str, settings: Row) -> WordSenses | None:
    """Read the word's senses from its own result, or else from an inventory, of these uses and vectors."""

    def fits(result: Manifest) -> bool:
        return all(result.options.get(name) == settings[name] for name in CLUSTERED_BY)

    results = run.results()
    key = word_key(run, word)
    own = [result for result in word_results(results) if word_key(run, result.options["word"]) == key]
    for result in filter(fits, (*own, *inventories(results))):
        database = run.new_database(Contents({result.name: result}))
        for name in database.columns("SELECT word FROM sense_words")["word"].tolist():
            if word_key(run, name) == key:
                return WordSenses.read(database, name, result.options)
    return None


def _sense(senses: WordSenses, cluster: Row, field: str | None) -> Row:
    """Describe one sense, with its typical lines and its first attestation."""
    number = cluster["sense"]
    examples = [row for row in senses.examples if row["sense"] == number]
    typical = [_line(row) for row in examples if row["kind"] == TYPICAL]
    described = {name: cluster[name] for name in ("sense", "name", "size", "share")} | {
        "value": cluster_name(number, cluster["name"]),
        "distinctness": cluster["distinctness_in_words"],
        "is_unsure": cluster["stability"] is not None and cluster["stability"] < STABLE,
        "typical": typical[:_TYPICAL_LINES],
        "first": None,
    }
    for dates in senses.dates:
        if (dates["sense"], dates["field"]) == (number, field):
            (line,) = (_line(row) for row in examples if (row["kind"], row["field"]) == (FIRST, field))
            when = {"when": dates[FIRST], "fate": fate(dates), "doubtful": dates["doubtful_before"]}
            described["first"] = line | when
    return described


def _line(example: Row) -> Row:
    sides = {"left": example["before"], "word": example["match"], "right": example["after"]}
    return {"token": example["token_id"]} | sides


def _periods(senses: WordSenses, field: str | None) -> list[Row]:
    """List the periods in which the word is used, each with every sense's share and its 95% interval."""
    periods = []
    dated = (row for row in senses.shares if row["field"] == field)
    for name, group in groupby(dated, lambda row: row["value"]):
        rows = list(group)
        shares = [{key: row[key] for key in ("count", "share", "low", "high")} for row in rows]
        periods.append({"name": name, "uses": sum(row["count"] for row in rows), "shares": shares})
    return periods


def _too_few(senses: WordSenses) -> str | None:
    """Say if the word has too few uses for its senses to be looked for."""
    fitted, least = senses.figures["fitted"], 2 * POINTS_A_CLUSTER
    if len(senses.clusters) > 1 or fitted >= least:
        return None
    return (
        f"Too few uses to look for senses: it has {counted(fitted, 'different use')}, and that takes {least}."
    )


def _cautions(senses: WordSenses) -> Iterator[str]:
    """Warn, as `senses` does, of clusters that follow a use's place in its input."""
    if len(senses.clusters) == 1:
        return
    if (senses.figures["position_share"] or 0) >= FOLLOWS:
        yield "These groups follow where the word stands in its passage, so they may not be senses."
    if (senses.figures["segment_share"] or 0) >= FOLLOWS:
        yield (
            "These groups follow whether a sentence was read first or second of a pair, so they may not be "
            "senses."
        )
