"""The ranked words, and a closer look at the top ones."""

from itertools import groupby
from typing import Any

from ...inputs.corpus.documents import WARNING
from ...report.blocks import SIDE, Block, Chart, Heading, Line, Listing, Section, slug
from ...report.facts import Facts
from ...report.numbers import Estimate
from ...report.papers import BENJAMINI
from ...store.manifests import Manifest
from ...wording import counted, in_space, listed
from ..examples import of_words
from ..groupings import find_items
from .charts import ranking, sense_shares, trajectory
from .tables import FOUND, RESULT_PREFIX

Row = dict[str, Any]

_METHOD = (
    "A word's score is how much more its uses differ between two groups than between the documents of one "
    "group. It is near 0 for a word that is only ambiguous or rare, and near 1 if its uses in the two groups "
    "have nothing in common. A difference of use need not be one of meaning: read the sentences."
)
_OURS = "layer = $layer AND field = $field AND scope = $scope"
_RANKED = 25
_EXAMPLES = f"""
    WITH chosen AS (FROM change_examples WHERE {_OURS} AND list_contains($words, word))
    SELECT word, e.name, sense, documents.name AS document, before, match, after
    FROM in_context('chosen', {SIDE + 1}) e JOIN documents USING (document_id)
    ORDER BY word, e.name, rank, sense
"""
_NEIGHBORS = f"""
    SELECT word, name, uses, per_million, documents, string_agg(neighbor, ', ' ORDER BY rank) AS nearest
    FROM change_uses LEFT JOIN change_neighbors USING (layer, field, scope, word, name, place)
    WHERE {_OURS} AND list_contains($words, word) GROUP BY word, name, place, uses, per_million, documents
    ORDER BY word, place
"""
_GROUPS = f"SELECT name FROM change_uses WHERE {_OURS} GROUP BY name, place ORDER BY place"
_SHARES = f"FROM change_senses WHERE {_OURS} AND list_contains($words, word) ORDER BY word, sense, place"
_STEPS = f"FROM change WHERE {_OURS} AND list_contains($words, word) AND is_default ORDER BY word"


def sections(facts: Facts) -> list[Section]:
    found = []
    for result in _results(facts):
        key, ranked = _key(result), _ranked(facts, result)
        items = find_items(facts.run, result.options["unit"], result.options["key"])
        shown = [row for row in ranked[: result.options["show"]] if row["score"] is not None]
        blocks: list[Block] = [
            _METHOD,
            *result.notes,
            *ranking(f"change_by_{slug(key['field'])}", ranked[:_RANKED]),
            _listing(ranked).leading("Word", of_words(facts.run, key=items.key.name, unit=items.unit)),
        ]
        details = [_by_word(facts, query, key, shown) for query in (_NEIGHBORS, _EXAMPLES, _SHARES, _STEPS)]
        for row in shown:
            blocks += _word(row, *(one.get(row["word"], []) for one in details))
        title = f"Change by {key['field']}{', of the words named' * (key['scope'] == 'named')}"
        title += f", in layer {key['layer']}" * (key["layer"] != facts.layer)
        warnings = [one for one in result.notes if one.startswith(WARNING)]
        section = Section(
            title,
            [_finding(result, ranked)],
            blocks,
            question=f"Which words are used differently from one {key['field']} to another?",
            answer=_answer(result, ranked),
            papers=(BENJAMINI,) if result.options["permutations"] else (),
            method=_method(result.options, [row["name"] for row in facts.rows(_GROUPS, **key)]),
        )
        found += [section, Section("", warnings, warns=True)]
    return found


def _answer(result: Manifest, ranked: list[Row]) -> str:
    if not (scored := [row for row in ranked if row["score"] is not None]):
        return "That cannot be told here, as no word is used widely enough in each group."
    if found := _found(scored):
        return (
            f"Most of all {_quoted(found[:5])}. {len(found):,} of {len(scored):,} differ by more than chance."
        )
    verdict = (
        "None clearly more than by chance"
        if result.options["permutations"]
        else "None was tested against chance"
    )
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
    text += f", and only where {settings['where']}" * bool(settings["where"])
    text += "" if settings["pool"] == "mean" else f", with the {settings['pool']} piece for a word"
    return text + (
        f". We tested each with at least {settings['permutations']:,} permutations (seed "
        f"{settings['seed']}), and controlled the false discovery rate {BENJAMINI.aside}."
        if settings["permutations"]
        else "."
    )


def _found(scored: list[Row]) -> list[str]:
    return [row["word"] for row in scored if row["q_value"] is not None and row["q_value"] < FOUND]


def _quoted(words: list[str]) -> str:
    return listed([f"“{word}”" for word in words])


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


def _results(facts: Facts) -> list[Manifest]:
    facts.rows("FROM changed_words LIMIT 0")  # a damaged result must not pass for none
    results = (one for name, one in facts.results.items() if name.startswith(RESULT_PREFIX))
    return sorted(results, key=lambda one: tuple(_key(one).values()))


def _key(result: Manifest) -> Row:
    return {name: result.options[name] for name in ("field", "layer", "scope")}


def _ranked(facts: Facts, result: Manifest) -> list[Row]:
    return facts.rows(f"FROM changed_words WHERE {_OURS} ORDER BY rank", **_key(result))


def _by_word(facts: Facts, query: str, key: Row, shown: list[Row]) -> dict[str, list[Row]]:
    rows = facts.rows(query, **key, words=[row["word"] for row in shown]) if shown else []
    return {word: list(own) for word, own in groupby(rows, lambda row: row["word"])}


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
    rows = [
        [
            row["rank"],
            row["word"],
            f"{row['group_a']} | {row['group_b']}",
            row["score"],
            _estimate(row).span(),
        ]
        + [None if row["q_value"] is None else f"{row['q_value']:.2g}", row["doubts"]]
        for row in ranked[:_RANKED]
    ]
    caption = "The words that differ most." + " The table changed_words has all." * (len(ranked) > _RANKED)
    return Listing(caption, ["Rank", "Word", "Groups", "Score", "95% interval", "q", "May be due to"], rows)


def _story(row: Row) -> str:
    score = "no score" if row["score"] is None else f"a score of {_estimate(row).with_interval()}"
    story = f"“{row['word']}” has {score} between {row['group_a']} and {row['group_b']}."
    if row["step_a"] and (row["step_a"], row["step_b"]) != (row["group_a"], row["group_b"]):
        story += f" Its largest step is from {row['step_a']} to {row['step_b']}."
    return story + (f" That may be due to: {row['doubts']}." if row["doubts"] else "")


def _listings(word: str, uses: list[Row], examples: list[Row]) -> list[Listing]:
    counts = {"name": "Group", "uses": "Uses", "per_million": "In a million", "documents": "Documents"}
    examples = [row | {"line": Line.of_row(row)} for row in examples]
    typical, senses = ([row for row in examples if (row["name"] is None) == own] for own in (False, True))
    return [
        Listing.of(f"“{word}” in each group.", uses, counts | {"nearest": "Nearest words there"}),
        Listing.of(
            f"The uses of “{word}” most typical of one group and least like the other.",
            typical,
            {"name": "Group", "line": "Line", "document": "Document"},
        ),
        Listing.of(f"A typical use of each sense of “{word}”.", senses, {"sense": "Sense", "line": "Line"}),
    ]


def _word(row: Row, uses: list[Row], examples: list[Row], shares: list[Row], steps: list[Row]) -> list[Block]:
    name, order = f"change_by_{slug(row['field'])}_{slug(row['word'])}", [one["name"] for one in uses]
    charts: list[Chart] = [sense_shares(name, row, shares, order)]
    if row["step_a"] and len(steps) > 1:
        charts.append(trajectory(f"{name}_steps", row["word"], steps, order))
    listings = _listings(row["word"], uses, examples)
    return [Heading(row["word"]), _story(row), *listings[:2], *charts, listings[2]]
