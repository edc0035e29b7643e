"""The report's sections on `change`: the ranked words, and a closer look at the top ones."""

from itertools import groupby
from string import ascii_letters
from typing import Any, NamedTuple

from ...inputs.corpus.documents import WARNING
from ...query.columns import word_layer
from ...query.request import word_key
from ...report.blocks import SIDE, Block, Heading, Line, Listing, Section, slug
from ...report.facts import Facts
from ...report.numbers import Estimate
from ...report.papers import BENJAMINI
from ...store.manifests import Manifest
from ...wording import counted, in_space, listed
from ..examples import of_words
from ..senses.tables import CLUSTERED_BY, word_results
from .charts import ranking, shares_chart, trajectory
from .tables import CLUSTERS, FOUND, ROUGH_CLUSTERS

Row = dict[str, Any]

_METHOD = (
    "A word's score is how much more its uses differ between two groups than between the documents of one "
    "group. It is near 0 for a word that is only ambiguous or rare, and near 1 if its uses in the two groups "
    "have nothing in common. A difference of use need not be one of meaning: read the sentences."
)
_ROUGH_CLUSTERS = (
    "Clusters with letters are rough: a word with one sense gets them too. For tested ones, name the word in "
    "`change`, or run `senses` on it."
)
_OTHER_CLUSTERS = (
    "These clusters have letters, since those under Senses were found with other options. Run `senses` and "
    "then `change` with the same options to get the same ones."
)
_OF_RESULT = "layer = $layer AND field = $field AND scope = $scope"
_RANKED = 25
_EXAMPLES = f"""
    WITH chosen AS (FROM change_examples WHERE {_OF_RESULT} AND list_contains($words, word))
    SELECT word, e.name, sense, documents.name AS document, before, match, after
    FROM in_context('chosen', {SIDE + 1}) e JOIN documents USING (document_id)
    ORDER BY word, e.name, rank, sense
"""
_NEIGHBORS = f"""
    SELECT word, name, uses, per_million, documents, string_agg(neighbor, ', ' ORDER BY rank) AS nearest
    FROM change_uses LEFT JOIN change_neighbors USING (layer, field, scope, word, name, place)
    WHERE {_OF_RESULT} AND list_contains($words, word)
    GROUP BY word, name, place, uses, per_million, documents ORDER BY word, place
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
        blocks += [_finding(result, ranked), _listing(ranked)]
        shown = ranked[: min(result.options["show"], 3)]
        uses, examples = (_by_word(facts, query, _key(result), shown) for query in (_NEIGHBORS, _EXAMPLES))
        for row in shown:
            blocks += [_story(row), *_listings(row["word"], uses[row["word"]], examples[row["word"]])[:2]]
    return blocks


def _section(facts: Facts, result: Manifest) -> Section:
    settings, key, ranked = result.options, _key(result), _ranked(facts, result)
    examples = of_words(
        facts.run, key=settings["key"], unit=settings["unit"], date_format=settings["date_format"]
    )
    blocks: list[Block] = [
        _METHOD,
        *result.notes,
        *ranking(f"change_by_{slug(key['field'])}", ranked[:_RANKED]),
        _listing(ranked).leading("Word", examples),
    ]
    shown = [row for row in ranked[: settings["show"]] if row["score"] is not None]
    tables = [_by_word(facts, query, key, shown) for query in (_NEIGHBORS, _EXAMPLES, _SHARES, _STEPS)]
    for row in shown:
        details = _Details(*(table.get(row["word"], []) for table in tables))
        differs = row["senses"] == CLUSTERS and _senses_differ(facts, settings, row["word"])
        blocks += _word(row, _with_letters(details) if differs else details)
        if differs:
            blocks.append(_OTHER_CLUSTERS)
        elif row["senses"] == ROUGH_CLUSTERS:
            blocks.append(_ROUGH_CLUSTERS)
    title = f"Change by {key['field']}"
    if key["scope"] == "named":
        title += ", of the words named"
    if key["layer"] != word_layer(facts.run, None):
        title += f", in layer {key['layer']}"
    return Section(
        title,
        [_finding(result, ranked)],
        blocks,
        question=f"Which words are used differently from one {key['field']} to another?",
        answer=_answer(result, ranked),
        papers=(BENJAMINI,) if settings["permutations"] else (),
        method=_method(settings, [row["name"] for row in facts.rows(_GROUPS, **key)]),
    )


def _senses_differ(facts: Facts, settings: Row, word: str) -> bool:
    """Whether the report's section on senses has this word, but not with the clusters that `change` has."""
    key = word_key(facts.run, word)
    saved = [result.options for result in word_results(facts.run.results())]
    saved = [options for options in saved if word_key(facts.run, options["word"]) == key]
    if settings["clusterings"] is None:
        return bool(saved)
    used = {name: settings[name] for name in CLUSTERED_BY}
    used |= settings["clusterings"].get(key, {"clusters": None, "seed": settings["seed"]})
    return bool(saved) and not any(used.items() <= options.items() for options in saved)


def _with_letters(details: _Details) -> _Details:
    def lettered(rows: list[Row]) -> list[Row]:
        return [row | {"sense": ascii_letters[int(row["sense"]) - 1]} for row in rows]

    return details._replace(examples=lettered(details.examples), shares=lettered(details.shares))


def _answer(result: Manifest, ranked: list[Row]) -> str:
    scored = [row for row in ranked if row["score"] is not None]
    if not scored:
        return "That cannot be told here, as no word is used widely enough in each group."
    if found := _found(scored):
        return (
            f"Most of all {_quoted(found[:5])}. {len(found):,} of {len(scored):,} differ by more than chance."
        )
    tested = result.options["permutations"]
    verdict = "None clearly more than by chance" if tested else "None was tested against chance"
    return f"{verdict}. At the top: {_quoted([row['word'] for row in scored[:5]])}."


def _method(settings: Row, groups: list[str]) -> str:
    bins = "" if settings["bins"] is None else f" ({listed(groups)})"
    text = (
        f"We ranked {settings['unit']} by how much more their uses differ between groups by "
        f"{settings['field']}{bins} than between the documents of one group, by cosine in layer "
        f"{settings['layer']}{in_space(settings['space'])}, in groups where they have at least "
        f"{settings['min_count']} uses"
    )
    text += f", with a sample of about {settings['sample']:,} where they have more"
    if settings["where"]:
        text += f", and only where {settings['where']}"
    if settings["pool"] != "mean":
        text += f", with the {settings['pool']} piece for a word"
    if settings["permutations"]:
        text += (
            f". We tested each with at least {settings['permutations']:,} permutations (seed "
            f"{settings['seed']}), and controlled the false discovery rate {BENJAMINI.aside}"
        )
    return text + "."


def _found(scored: list[Row]) -> list[str]:
    return [row["word"] for row in scored if row["q_value"] is not None and row["q_value"] < FOUND]


def _quoted(words: list[str]) -> str:
    return listed([f"“{word}”" for word in words])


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


def _finding(result: Manifest, ranked: list[Row]) -> str:
    settings, scored = result.options, [row for row in ranked if row["score"] is not None]
    if not scored:
        return f"Change by {settings['field']} cannot be measured: no word is in two units of each group."
    opening = f"By {settings['field']}, in layer {settings['layer']}{in_space(settings['space'])},"
    if found := _found(scored):
        return (
            f"{opening} {len(found):,} of {len(scored):,} words differ by more than chance (q < {FOUND}). "
            f"The most: {', '.join(found[:10])}."
        )
    verdict = f"none has a q below {FOUND}" if settings["permutations"] else "none was tested"
    highest = ", ".join(row["word"] for row in scored[:10])
    words = counted(len(scored), "word was", "words were")
    return f"{opening} {words} scored, and {verdict}. At the top: {highest}."


def _estimate(row: Row) -> Estimate:
    return Estimate(row["score"], row["low"], row["high"])


def _listing(ranked: list[Row]) -> Listing:
    rows = []
    for row in ranked[:_RANKED]:
        groups, interval = f"{row['group_a']} | {row['group_b']}", _estimate(row).span()
        q_value = None if row["q_value"] is None else f"{row['q_value']:.2g}"
        rows.append([row["rank"], row["word"], groups, row["score"], interval, q_value, row["doubts"]])
    caption = "The words that differ most."
    if len(ranked) > _RANKED:
        caption += " The table changed_words has all."
    return Listing(caption, ["Rank", "Word", "Groups", "Score", "95% interval", "q", "May be due to"], rows)


def _story(row: Row) -> str:
    """Say in a sentence or three how a word differs."""
    score = "no score" if row["score"] is None else f"a score of {_estimate(row).with_interval()}"
    story = f"“{row['word']}” has {score} between {row['group_a']} and {row['group_b']}."
    if row["step_a"] and (row["step_a"], row["step_b"]) != (row["group_a"], row["group_b"]):
        story += f" Its largest step is from {row['step_a']} to {row['step_b']}."
    return story + (f" That may be due to: {row['doubts']}." if row["doubts"] else "")


def _listings(word: str, uses: list[Row], examples: list[Row]) -> list[Listing]:
    """List a word's counts, its uses that are typical of each group, and those typical of each sense."""
    counts = {"name": "Group", "uses": "Uses", "per_million": "In a million", "documents": "Documents"}
    examples = [row | {"line": Line.of_row(row)} for row in examples]
    typical = [row for row in examples if row["name"] is not None]
    senses = [row for row in examples if row["name"] is None]
    return [
        Listing.of(f"“{word}” in each group.", uses, counts | {"nearest": "Nearest words there"}),
        Listing.of(
            f"The uses of “{word}” most typical of one group and least like the other.",
            typical,
            {"name": "Group", "line": "Line", "document": "Document"},
        ),
        Listing.of(f"A typical use of each sense of “{word}”.", senses, {"sense": "Sense", "line": "Line"}),
    ]


def _word(row: Row, details: _Details) -> list[Block]:
    """Return the closer look at one word."""
    name = f"change_by_{slug(row['field'])}_{slug(row['word'])}"
    order = [group["name"] for group in details.uses]
    charts = [shares_chart(name, row, details.shares, order)]
    if row["step_a"] and len(details.steps) > 1:
        charts.append(trajectory(f"{name}_steps", row["word"], details.steps, order))
    counts, typical, senses = _listings(row["word"], details.uses, details.examples)
    return [Heading(row["word"]), _story(row), counts, typical, *charts, senses]
