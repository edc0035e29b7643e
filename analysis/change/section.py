"""The report's sections on `change`: the ranked words, and a closer look at the top ones."""

from itertools import groupby
from typing import Any, NamedTuple

from ...inputs.corpus.documents import WARNING
from ...query.columns import word_layer
from ...query.request import word_key
from ...report.blocks import SIDE, Block, Heading, Line, Listing, Section, slug
from ...report.facts import Facts
from ...report.papers import BENJAMINI
from ...sql.corpus_size import is_sample
from ...store.manifests import Manifest
from ..examples import of_words
from ..senses.tables import CLUSTERED_BY, inventories, word_results
from .charts import ranking, sense_label, shares_chart, trajectory
from .findings import HOW_TO_READ, answer, estimate, finding, method, story, verdict
from .tables import LABELS, rule_of

Row = dict[str, Any]

_OTHER_CLUSTERS = (
    "These are not the clusters under Senses, which were found with other options. Run `senses` and then "
    "`change` with the same options to get the same ones."
)
_OF_RESULT = "layer = $layer AND field = $field AND scope = $scope"
_RANKED, _RANKED_FUNCTION_WORDS = 25, 10
_FIGURES = ("Score", "95% interval", "q")
_EFFECTS = f"""
    FROM change_effects WHERE {_OF_RESULT} AND list_contains($words, word) ORDER BY word, term <> field, term
"""
_UNIT = f"SELECT mode(unit) AS unit FROM change WHERE {_OF_RESULT}"
_EXAMPLES = f"""
    WITH chosen AS (FROM change_examples WHERE {_OF_RESULT} AND list_contains($words, word))
    SELECT word, e.name, sense, documents.name AS document, before, match, after
    FROM in_context('chosen', {SIDE + 1}) e JOIN documents USING (document_id)
    ORDER BY word, e.name, rank, sense
"""
_NEIGHBORS = f"""
    SELECT word, name, uses, corpus_uses, per_million, documents,
        string_agg(neighbor, ', ' ORDER BY rank) AS nearest
    FROM change_uses LEFT JOIN change_neighbors USING (layer, field, scope, word, name, place)
    WHERE {_OF_RESULT} AND list_contains($words, word)
    GROUP BY word, name, place, uses, corpus_uses, per_million, documents ORDER BY word, place
"""
_GROUPS = f"SELECT name FROM change_uses WHERE {_OF_RESULT} GROUP BY name, place ORDER BY place"
_SHARES = f"FROM change_senses WHERE {_OF_RESULT} AND list_contains($words, word) ORDER BY word, sense, place"
_STEPS = f"FROM change WHERE {_OF_RESULT} AND list_contains($words, word) AND is_default ORDER BY word"


class _Details(NamedTuple):
    """A top word's rows of `change_uses` with its nearest words, and of its examples, senses and scores."""

    uses: list[Row]
    examples: list[Row]
    shares: list[Row]
    steps: list[Row]


def sections(facts: Facts) -> list[Section]:
    found = []
    for result in _results(facts):
        warnings = [text for text in result.notes if text.startswith(WARNING)]
        found += [_section(facts, result), Section("", warnings, warns=True)]
    return found


def brief(facts: Facts) -> list[Block]:
    blocks: list[Block] = []
    for result in _results(facts):
        ranked = _ranked(facts, result)
        blocks += [finding(result.options, ranked), *_rankings(ranked)]
        blocks += _effects(facts, _key(result), ranked[: result.options["show"]])
        shown = ranked[: min(result.options["show"], 3)]
        uses, examples = (_by_word(facts, query, _key(result), shown) for query in (_NEIGHBORS, _EXAMPLES))
        for row in shown:
            blocks += [story(row), *_listings(row["word"], uses[row["word"]], examples.get(row["word"], []))]
    return blocks


def _section(facts: Facts, result: Manifest) -> Section:
    settings, key, ranked = result.options, _key(result), _ranked(facts, result)
    examples = of_words(facts.run, settings)
    blocks: list[Block] = [
        HOW_TO_READ,
        *result.notes,
        *ranking(f"change_by_{slug(key['field'])}", ranked[:_RANKED]),
        *(listing.leading("Word", examples) for listing in _rankings(ranked)),
        *(listing.leading("Word", examples) for listing in _effects(facts, key, ranked[: settings["show"]])),
    ]
    shown = [row for row in ranked[: settings["show"]] if row["score"] is not None]
    tables = [_by_word(facts, query, key, shown) for query in (_NEIGHBORS, _EXAMPLES, _SHARES, _STEPS)]
    for row in shown:
        details = _Details(*(table.get(row["word"], []) for table in tables))
        blocks += _word(row, details)
        if row["senses"] != LABELS and _senses_differ(facts, settings, row["word"]):
            blocks.append(_OTHER_CLUSTERS)
    title = f"Change by {key['field']}"
    if key["scope"] == "named":
        title += ", of the words named"
    in_layer = "" if key["layer"] == word_layer(facts.run, None) else f", in layer {key['layer']}"
    groups = [row["name"] for row in facts.rows(_GROUPS, **key)]
    return Section(
        title + in_layer,
        [finding(settings, ranked)],
        blocks,
        question=f"Which words are used differently from one {key['field']} to another{in_layer}?",
        answer=answer(settings, ranked),
        papers=(BENJAMINI,) if settings["permutations"] else (),
        method=method(settings, groups, facts.rows(_UNIT, **key)[0]["unit"], of_sample=is_sample(facts.run)),
    )


def _senses_differ(facts: Facts, settings: Row, word: str) -> bool:
    """Whether the report's section on senses has this word, but not with the clusters that `change` has."""
    key = word_key(facts.run, word)
    results = facts.run.results()
    saved = [result.options for result in word_results(results)]
    saved = [options for options in saved if word_key(facts.run, options["word"]) == key]
    saved = saved or [result.options for result in inventories(results)]
    if settings["clusterings"] is None:
        return bool(saved)
    used = {name: settings[name] for name in CLUSTERED_BY} | rule_of(
        settings["clusterings"], key, settings["seed"]
    )
    return bool(saved) and not any(used.items() <= options.items() for options in saved)


def _results(facts: Facts) -> list[Manifest]:
    facts.rows("FROM changed_words LIMIT 0")  # a damaged result must not pass for none
    return sorted(facts.results_of("change"), key=lambda result: tuple(_key(result).values()))


def _key(result: Manifest) -> Row:
    return {name: result.options[name] for name in ("field", "layer", "scope")}


def _ranked(facts: Facts, result: Manifest) -> list[Row]:
    return facts.rows(f"FROM changed_words WHERE {_OF_RESULT} ORDER BY rank", **_key(result))


def _by_word(facts: Facts, query: str, key: Row, shown: list[Row]) -> dict[str, list[Row]]:
    rows = facts.rows(query, **key, words=[row["word"] for row in shown]) if shown else []
    return {word: list(word_rows) for word, word_rows in groupby(rows, lambda row: row["word"])}


def _rankings(ranked: list[Row]) -> list[Listing]:
    """List the top content words, and the top function words apart from them."""
    content = [row for row in ranked if not row["function_word"]]
    function_words = [row for row in ranked if row["function_word"]]
    listings = [_listing("The words that differ most.", content, _RANKED)] if content else []
    if function_words:
        caption = "The function words that differ most, which tell of grammar and style."
        listings.append(_listing(caption, function_words, _RANKED_FUNCTION_WORDS))
    return listings


def _listing(caption: str, ranked: list[Row], most: int) -> Listing:
    rows = []
    for row in ranked[:most]:
        groups = f"{row['group_a']} | {row['group_b']}"
        rows.append([row["rank"], row["word"], groups, *_figures(row), verdict(row), row["doubts"]])
    if len(ranked) > most:
        caption += " The table changed_words has all."
    return Listing(caption, ["Rank", "Word", "Groups", *_FIGURES, "Verdict", "May be due to"], rows)


def _figures(row: Row) -> list[Any]:
    score = None if row["score"] is None else round(row["score"], 3)
    return [score, estimate(row).span(), None if row["q_value"] is None else f"{row['q_value']:.2g}"]


def _effects(facts: Facts, key: Row, shown: list[Row]) -> list[Listing]:
    """List each field's own effect on the top words, if some were held fixed."""
    effects = _by_word(facts, _EFFECTS, key, shown)
    rows = [
        [row["word"], row["term"], *_figures(row)] for word in shown for row in effects.get(word["word"], [])
    ]
    caption = (
        "Each field's own effect, with the others held fixed. A number's is between its low and high values."
    )
    return [Listing(caption, ["Word", "Field", *_FIGURES], rows)] if rows else []


def _listings(word: str, uses: list[Row], examples: list[Row]) -> list[Listing]:
    """List a word's counts and, if it differs, its uses that are typical of each group."""
    counts = {"name": "Group", "uses": "Uses", "per_million": "In a million", "documents": "Documents"}
    if any(row["corpus_uses"] not in (None, row["uses"]) for row in uses):
        counts = {"name": "Group", "corpus_uses": "Uses", "per_million": "In a million"}
        counts |= {"uses": "Drawn", "documents": "Their documents"}
    listings = [Listing.of(f"“{word}” in each group.", uses, counts | {"nearest": "Nearest words there"})]
    if typical := [row | {"line": Line.of_row(row)} for row in examples if row["name"] is not None]:
        caption = f"The uses of “{word}” most typical of one group and least like the other."
        listings.append(
            Listing.of(caption, typical, {"name": "Group", "line": "Line", "document": "Document"})
        )
    return listings


def _word(row: Row, details: _Details) -> list[Block]:
    """Return the closer look at one word."""
    name = f"change_by_{slug(row['field'])}_{slug(row['word'])}"
    order = [group["name"] for group in details.uses]
    charts = [shares_chart(name, row, details.shares, order)]
    if row["step_a"] and len(details.steps) > 1:
        charts.append(trajectory(f"{name}_steps", row["word"], details.steps, order))
    names = {share["sense"]: sense_label(share) for share in details.shares}
    lines = [
        {"sense": names.get(use["sense"], use["sense"]), "line": Line.of_row(use)}
        for use in details.examples
        if use["name"] is None
    ]
    caption = f"A typical use of each sense of “{row['word']}”."
    senses = Listing.of(caption, lines, {"sense": "Sense", "line": "Line"})
    listings = _listings(row["word"], details.uses, details.examples)
    return [Heading(row["word"]), story(row), *listings, *charts, senses]
