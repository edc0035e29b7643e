"""Shows the stored senses in the report and in the terminal: a ranking of the words, and their entries."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any

from ...compute.progress import note
from ...errors import DamageError
from ...query.columns import word_layer
from ...query.request import word_key
from ...query.sampling import draw
from ...report.blocks import Block, Examples, Listing, Mark, Pointer, Section, distinct, slug
from ...report.facts import Facts
from ...report.numbers import number
from ...report.papers import BENJAMINI, ROUSSEEUW
from ...sql.named import bound
from ...store.database import check_tables
from ...store.manifests import Contents, Manifest
from ...wording import counted, in_space, listed, percent
from .. import examples
from ..maps.scatter import cluster_name, colour_names
from .entry import OF_KIND, Entry, fate, kind_of
from .tables import RANKING, inventories, row_key, word_results

Row = dict[str, Any]

_ANSWERED, _RANKED, _FUNCTION_WORDS_RANKED, _NAMES_RANKED, _CHANGES_LISTED = 12, 30, 5, 4, 20
_COUNTS = f"""
    SELECT count(*) AS words, count(*) FILTER (clusters > 1) AS split, sum(occurrences)::BIGINT AS occurrences
    FROM sense_words WHERE {OF_KIND}
"""
_RANKING = f"""
    WITH names AS (
        SELECT word, list(coalesce(name, sense::VARCHAR) ORDER BY sense) AS names
        FROM sense_clusters WHERE {OF_KIND} GROUP BY word
    )
    SELECT * FROM sense_words JOIN names USING (word) WHERE {OF_KIND} ORDER BY {RANKING}
"""
_CHANGES = f"""
    SELECT word, sense, name, size, field, "first", "last", "new", lost
    FROM (FROM sense_dates WHERE {OF_KIND} AND ("new" OR lost))
    JOIN (FROM sense_clusters WHERE {OF_KIND}) USING (word, sense)
    JOIN (FROM sense_words WHERE {OF_KIND}) USING (word)
    ORDER BY function_word, p_value, word, sense
"""
_IN_TURN = f"""
    WITH uses AS (
        SELECT word, sense, token_id, {draw("token_id", 0)} AS draw,
            row_number() OVER (PARTITION BY word, sense ORDER BY draw) AS turn
        FROM senses WHERE {OF_KIND} AND list_contains($words, word)
    )
    SELECT word, sense, name, token_id
    FROM uses JOIN (FROM sense_clusters WHERE {OF_KIND}) USING (word, sense)
    QUALIFY row_number() OVER (PARTITION BY word ORDER BY turn, draw) <= {examples.DRAWN}
    ORDER BY word, turn, draw
"""
_EXPLANATION = (
    "A sense is a cluster of a word's uses, and both the clusters and their names are model-labelled: read "
    "the lines to see what each is. Distinctness runs from 0 to 1, and says how unlike its nearest cluster a "
    "cluster is. Ambiguity is higher the more clearly a word has several senses, and serves only to rank the "
    "words. Collocates are the words that stand near a sense unusually often. A sense is marked as new or "
    "lost only if it is absent from more documents than chance explains."
)


@dataclass(frozen=True)
class _Inventory:
    """A result for all words. A word that also has a result of its own is ranked as that has it."""

    facts: Facts
    result: Manifest

    @cached_property
    def ranking(self) -> list[Row]:
        return self.facts.rows(_RANKING, **row_key(self.result.options))

    @cached_property
    def changes(self) -> list[Row]:
        return self.facts.rows(_CHANGES, **row_key(self.result.options))

    @property
    def shown(self) -> list[str]:
        """The top words that get their entry from this result."""
        top = self.ranking[: self.result.options["show"]]
        return [row["word"] for row in top if row["of_inventory"]]

    @property
    def finding(self) -> str:
        settings = self.result.options
        (counts,) = self.facts.rows(_COUNTS, **row_key(settings))
        text = f"{counted(counts['words'], 'word')}{kind_of(settings)}"
        text += f" with {counted(counts['occurrences'], 'occurrence')}"
        if settings["where"]:
            text += f" where {settings['where']}"
        text += f", layer {settings['layer']}{in_space(settings['space'])}: "
        text += f"{counts['split']:,} with more than one cluster."
        if self.changes:
            new, lost = (sum(row[flag] for row in self.changes) for flag in ("new", "lost"))
            text += f" New senses: {new:,}. Lost senses: {lost:,}."
        return " ".join([text, *self._superseded])

    @property
    def _superseded(self) -> list[str]:
        """Name the words for which the run's tables show a result of their own in place of this one."""
        own = [result.options for result in word_results(self.facts.run.results())]
        named = sorted(each["word"] for each in own if row_key(each) == row_key(self.result.options))
        if not named:
            return []
        words = ", ".join(named[:_ANSWERED]) + (" and others" if len(named) > _ANSWERED else "")
        return [f"In the tables and the report, words that were named keep their own results: {words}."]

    def listings(self) -> list[Block]:
        split = [row for row in self.ranking if row["clusters"] > 1]
        content = [row for row in split if not row["function_word"]][:_RANKED]
        function = [row for row in split if row["function_word"]][:_FUNCTION_WORDS_RANKED]
        changes = [
            [row["word"], row["sense"], row["name"], row["size"], fate(row), row["first"], row["last"]]
            for row in self.changes[:_CHANGES_LISTED]
        ]
        listings = [
            _ranked("The words that most clearly have several senses. All are in sense_words.", content),
            _ranked("Function words, which are ranked apart.", function),
            Listing(
                "The senses that are most clearly new or lost. All are in sense_dates.",
                ["Word", "Sense", "The model's name", "Occurrences", "Is", "First", "Last"],
                changes,
            ),
        ]
        find = partial(_examples, self.facts, self.result.options)
        return [listing.leading("Word", find) for listing in listings if listing.rows]


def _examples(facts: Facts, settings: Row, words: list[str]) -> dict[str, Examples]:
    """Draw some uses of each word from its senses in turn, and mark them by their sense."""
    rows = facts.rows(_IN_TURN, **row_key(settings), words=words)
    # A word with a result of its own may have been clustered without the inventory's --where.
    uses = examples.studied_uses(facts.run, words, settings | {"where": None})
    uses = uses.meeting("word.token_id IN (SELECT unnest($_ids))", _ids=[row["token_id"] for row in rows])
    keys = [word_key(facts.run, word) for word in uses["query"]]
    places = {use: place for place, use in enumerate(zip(keys, uses["token_id"].tolist(), strict=True))}
    # A `--key` such as `label` may have lost some of its uses since they were clustered.
    rows = [row for row in rows if (word_key(facts.run, row["word"]), row["token_id"]) in places]
    names: list[str] = []
    chosen: list[int] = []
    marks: list[Mark] = []
    for word, group in groupby(rows, lambda row: row["word"]):
        drawn = list(group)
        senses = {row["sense"]: cluster_name(row["sense"], row["name"]) for row in drawn}
        order = [senses[sense] for sense in sorted(senses)]
        marks += examples.marks_of(colour_names("sense", [senses[row["sense"]] for row in drawn], order))
        chosen += [places[word_key(facts.run, word), row["token_id"]] for row in drawn]
        names += [word] * len(drawn)
    return examples.by_name(facts.run, names, uses[chosen].table, settings, marks, "the model's senses")


def _ranked(caption: str, words: list[Row]) -> Listing:
    rows = []
    for row in words:
        names = " / ".join(row["names"][:_NAMES_RANKED]) + (" / …" if row["clusters"] > _NAMES_RANKED else "")
        rows.append([row["word"], row["occurrences"], row["clusters"], row["ambiguity"], names])
    return Listing(caption, ["Word", "Occurrences", "Senses", "Ambiguity", "The model's names"], rows)


def sections(facts: Facts) -> list[Section]:
    facts, damage = _without_damaged_results(facts)
    whole = _inventories(facts)
    named = sorted(word_results(facts.results), key=lambda result: _order(result.options["word"], result))
    if not (whole or named):
        if damage:
            raise DamageError("\n".join(damage))
        return []
    for text in damage:
        note(f"The report leaves a word out. {text}")
    entries = _entries(facts, whole, named)
    blocks: list[Block] = [_EXPLANATION]
    for inventory in whole:
        blocks += [inventory.finding, *inventory.result.notes, *inventory.listings()]
    blocks += [block for entry in entries for block in entry.blocks()]
    results = [*(inventory.result for inventory in whole), *named]
    papers = [ROUSSEEUW] if any(map(_by_k_means, results)) else []
    if any(inventory.result.options["by"] for inventory in whole):
        papers.append(BENJAMINI)
    section = Section(
        "Senses",
        [inventory.finding for inventory in whole] + [entry.finding for entry in entries if entry.is_named],
        blocks,
        [text.replace(f"{facts.run.location}/", "") for text in damage],
        question="Into how many groups do a word's uses fall?",
        answer=_answer(facts, whole, [entry for entry in entries if entry.is_named]),
        papers=papers,
        method=_method(results),
    )
    return [section]


def brief(facts: Facts) -> list[Block]:
    whole = _inventories(facts)
    blocks: list[Block] = []
    for inventory in whole:
        blocks += [inventory.finding, *inventory.listings()]
    for entry in _entries(facts, whole, word_results(facts.results)):
        blocks += entry.printed()
        figure = facts.run.location / f"figures/{entry.figure_name}.png"
        if figure.exists():
            blocks.append(Pointer.to(entry.figure_name, f"Map of “{entry.name}”", figure))
    return blocks


def _inventories(facts: Facts) -> list[_Inventory]:
    results = sorted(inventories(facts.results), key=lambda result: _order("", result))
    return [_Inventory(facts, result) for result in results]


def _entries(facts: Facts, whole: list[_Inventory], named: list[Manifest]) -> list[Entry]:
    """Return the entries of the inventories' top words, and then those of the named words."""
    words = [(word, inventory.result) for inventory in whole for word in inventory.shown]
    words += [(result.options["word"], result) for result in named]
    if not words:
        return []
    # A call names a figure as the report does, so all of the run's named words have their say.
    of_run = [(result.options["word"], result) for result in word_results(facts.run.results())]
    orders = sorted({_order(*word) for word in (*of_run, *words)})
    names = distinct(f"senses_{slug(word + kind)}_layer_{layer}" for word, kind, layer in orders)
    figure_names, agreement = dict(zip(orders, names, strict=True)), _agreement_rows(facts)
    entries = []
    for word, result in words:
        key = row_key(result.options) | {"word": word}
        matches = [_agreement(row) for row in agreement if key.items() <= row.items()]
        entries.append(Entry(facts, result, word, figure_names[_order(word, result)], matches))
    return entries


def _order(word: str, result: Manifest) -> tuple[str, str, int]:
    return word, kind_of(result.options), result.options["layer"]


def _agreement_rows(facts: Facts) -> list[Row]:
    """Compare all clusters with the labels as they are today, since labels may have come later."""
    try:
        return facts.run.database.rows(*bound(facts.run, "sense_agreement", {}))
    except DamageError:  # the labels' own section tells of that
        return []


def _agreement(row: Row) -> str:
    whose = "labels that you gave" if row["source"] == "given" else "spread labels, which are the model's"
    index = "undefined" if row["adjusted_rand"] is None else number(row["adjusted_rand"])
    return (
        f"Against the {row['labelled']:,} {whose}, the clusters have an adjusted Rand index of {index} "
        f"(0 is chance, and 1 a perfect match) and a purity of {percent(row['purity'])}."
    )


def _without_damaged_results(facts: Facts) -> tuple[Facts, list[str]]:
    """Leave out the results with a damaged file. They share their tables, so one would block them all."""
    sound, damage = dict(facts.results), []
    for result in (*inventories(facts.results), *word_results(facts.results)):
        try:
            check_tables(facts.run.location, result.parts)
        except DamageError as error:
            damage.append(str(error))
            del sound[result.name]
    # A word whose manifest is damaged is not among the results, and the page names that damage itself.
    if damage or facts.contents.damaged:
        facts = replace(facts, contents=Contents(sound))
    return facts, damage


def _answer(facts: Facts, whole: list[_Inventory], named: list[Entry]) -> str:
    sentences = []
    for inventory in whole[:1]:
        split = [row["word"] for row in inventory.ranking if row["clusters"] > 1]
        text = f"Of {counted(len(inventory.ranking), 'word')}, {len(split):,} can be split"
        clearest = listed([f"“{word}”" for word in split[:5]]) if split else ""
        sentences.append(f"{text}, most clearly {clearest}." if split else f"{text}.")
    counts = []
    for entry in named[:_ANSWERED]:
        layer = entry.figures["layer"]
        place = "" if layer == word_layer(facts.run, None) else f" in layer {layer}"
        counts.append(f"“{entry.name}” has {entry.figures['clusters']}{place}")
    if counts:
        others = "; the others are below" if len(named) > _ANSWERED else ""
        sentences.append(f"{listed(counts)}{others}.")
    sentences.append("A group is a usage that the model tells apart, and need not be a dictionary's sense.")
    return " ".join(sentences)


def _by_k_means(result: Manifest) -> bool:
    """Whether a result is of release 1.0 or 1.1, which clustered in another way."""
    return "grain" not in result.options


def _method(results: list[Manifest]) -> str:
    """Write the paragraph on methods."""
    sentences = []
    if today := [result.options for result in results if not _by_k_means(result)]:
        sentences.append(
            f"We clustered the occurrences of {listed(list(map(_how, today)))} by Ward's method on a sample, "
            "and merged clusters until all were distinct, unless their number was chosen. Names are the "
            "model's."
        )
    if any(settings["by"] and settings["word"] is None for settings in today):
        sentences.append(
            "Where senses are dated, one counts as new or lost if its absence from the earliest or the "
            f"latest documents is significant at a false discovery rate of 5% {BENJAMINI.aside}."
        )
    if earlier := [result.options for result in results if _by_k_means(result)]:
        sentences.append(
            f"We clustered the occurrences of {listed(list(map(_how, earlier)))} by k-means on up to 32 "
            "principal components. Unless chosen, the number of clusters is the one with the best silhouette "
            f"{ROUSSEEUW.aside} among those that beat 19 Gaussian samples and are stable under resampling."
        )
    return " ".join(sentences)


def _how(settings: Row) -> str:
    """Say how one result was clustered."""
    if settings["word"] is None:
        text = f"every word with at least {counted(settings['min_count'], 'use')}"
    else:
        text = f"“{settings['word']}”"
    text += f"{kind_of(settings)} in layer {settings['layer']}{in_space(settings['space'])}"
    if settings["where"]:
        text += f", where {settings['where']}"
    if settings["clusters"]:
        text += f" (into {settings['clusters']} clusters, as we chose)"
    elif settings.get("grain", "usual") != "usual":
        text += f" (at the {settings['grain']} grain)"
    return text
