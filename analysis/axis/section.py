"""The report's sections on `axis`: whether it holds together, where the words lie, and which shift."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps

from ...inputs.corpus.corpus import some_of
from ...report.blocks import SIDE, Block, Chart, Line, Listing, Section, slug
from ...report.charts import COLOURS, GREY, new_chart
from ...report.facts import Facts, column
from ...report.numbers import Estimate
from ...report.papers import BENJAMINI, LUCY
from ...report.verdicts import NOT_SHOWN, SHOWN, Verdict, unmeasurable
from ...store.manifests import Manifest
from ...wording import counted, listed
from ..examples import of_words
from .tables import FOUND

Row = dict[str, Any]

_OF_RESULT = "layer = $layer AND poles = $poles AND field IS NOT DISTINCT FROM $field"
_LINES = f"""
    WITH chosen AS (FROM axis_examples WHERE {_OF_RESULT})
    SELECT word, pole, name, score, before, match, after FROM in_context('chosen', {SIDE + 1})
    ORDER BY word, score
"""
# The share of the poles' words that must lie on their own side when they are left out.
_ON_OWN_SIDE = 0.8
_WORDS_SHOWN, _ROWS_SHOWN, _NAMED = 20, 100, 5
_HOW_TO_READ = (
    "An axis runs between two poles, each of which is the average of some words that you chose. A use's "
    "score runs from −1 to 1, and says towards which pole it leans; 0 is neither. A word has the mean "
    "score of its uses. Scores are usually small, so compare them with each other. An axis holds together if "
    "nearly all of its own words, each left out in turn, still lean to their own pole."
)


class _Tables(NamedTuple):
    """One result's settings, and its rows of `axis`, `axis_shifts` and `axis_poles`."""

    settings: Row
    places: list[Row]
    shifts: list[Row]
    poles: list[Row]

    @classmethod
    def of(cls, facts: Facts, result: Manifest) -> "_Tables":
        orders = {"axis": "word, place", "axis_shifts": "p_value, word", "axis_poles": "pole, score"}
        queries = (f"FROM {table} WHERE {_OF_RESULT} ORDER BY {order}" for table, order in orders.items())
        return cls(result.options, *(facts.rows(query, **_key(result)) for query in queries))

    def pole(self, sign: float) -> str:
        """Name the pole that has this sign."""
        return f"“{some_of(self.settings['to' if sign > 0 else 'from'], 3)}”"


def sections(facts: Facts) -> list[Section]:
    found = []
    for result in _results(facts):
        tables = _Tables.of(facts, result)
        verdict, check = _check(tables)
        if verdict == NOT_SHOWN:
            found.append(Section("", [check], warns=True))
        found.append(_section(facts, result, tables))
    return found


def brief(facts: Facts) -> list[Block]:
    blocks: list[Block] = []
    for result in _results(facts):
        tables = _Tables.of(facts, result)
        blocks += [_check(tables)[1], _finding(tables), *_listings(tables)]
    return blocks


def _results(facts: Facts) -> list[Manifest]:
    facts.rows("FROM axis LIMIT 0")  # a damaged result must not pass for none
    return sorted(facts.results_of("axis"), key=lambda result: str(_key(result)))


def _key(result: Manifest) -> Row:
    return {name: result.options[name] for name in ("poles", "field", "layer")}


def _section(facts: Facts, result: Manifest, tables: _Tables) -> Section:
    settings, (verdict, check), finding = tables.settings, _check(tables), _finding(tables)
    words = list(dict.fromkeys(row["word"] for row in [*tables.shifts, *tables.places]))[:_WORDS_SHOWN]
    lines = [
        row | {"line": Line.of_row(row), "end": tables.pole(1 if row["pole"] == "to" else -1)}
        for row in facts.rows(_LINES, **_key(result))
        if row["word"] in words
    ]
    line_headings = {"word": "Word", "end": "End", "score": "Score", "name": "Group", "line": "Line"}
    if not settings["field"]:
        del line_headings["name"]
    pole_headings = {"pole": "Pole", "word": "Word", "uses": "Uses", "score": "Score"}
    poles = [row | {"pole": tables.pole(1 if row["pole"] == "to" else -1)} for row in tables.poles]
    examples = of_words(facts.run, settings)
    blocks: list[Block] = [
        _HOW_TO_READ,
        *result.notes,
        _chart(tables, words),
        *(listing.leading("Word", examples) for listing in _listings(tables)),
        Listing.of("Each word's uses that lie farthest towards each end.", lines, line_headings),
        Listing.of("The poles' own words, each on the axis of the others.", poles, pole_headings).leading(
            "Word", of_words(facts.run, settings | {"field": None, "where": None})
        ),
    ]
    by = f", by {settings['field']}" if settings["field"] else ""
    method = (
        f"Each use was scored by its cosine, in layer {settings['layer']} of the {settings['space']} space, "
        f"with the difference of two poles' mean vectors ({settings['poles']}), after {LUCY}. Scores were "
        "held against random axes of words of like frequency. Their jackknife intervals allow for the poles."
    )
    if settings["field"]:
        held = f", with {listed(settings['control'])} held fixed," if settings["control"] else ""
        method += f" Shifts{by.lstrip(',')} were tested{held} by permutation and against comparable words."
    asked = f"Do these words move{by}," if settings["field"] else "Where do these words lie"
    return Section(
        f"Axis, {settings['poles']}{by}",
        [check, finding],
        blocks,
        question=f"{asked} between {tables.pole(-1)} and {tables.pole(1)}?",
        answer=finding if verdict.shown else f"{check} {finding}",
        papers=(LUCY, BENJAMINI),
        method=method,
    )


def _check(tables: _Tables) -> tuple[Verdict, str]:
    """Judge whether the axis's own words hold together, and say so."""
    subject = f"The axis from {tables.pole(-1)} to {tables.pole(1)}"
    checked = [row for row in tables.poles if row["score"] is not None]
    if not checked:
        reason = "with one word at each pole, it has all else that tells those two apart. Add words"
        return unmeasurable(reason), f"{subject} cannot be checked: {reason}."
    strays = [row["word"] for row in checked if not row["on_own_side"]]
    own, p = len(checked) - len(strays), checked[0]["p_together"]
    evidence = f"left out in turn, {own} of its {len(checked)} words lie on their own side"
    if p is not None:
        evidence += f" (p = {p:.2g} against random words)"
    if strays:
        evidence += f". On the wrong side: {some_of(strays, 10)}"
    if len(checked) < len(tables.poles):
        evidence += ". The other pole's only word cannot be checked"
    if own < _ON_OWN_SIDE * len(checked) or (p is not None and p >= FOUND):
        advice = "Its scores may not mean what the poles suggest, so choose other words"
        return NOT_SHOWN, f"{subject} does not hold together: {evidence}. {advice}."
    if p is None:
        reason = "there are too few other words to compare with"
        return unmeasurable(reason), f"{subject} cannot be fully checked, as {reason}: {evidence}."
    return SHOWN, f"{subject} holds together: {evidence}."


def _finding(tables: _Tables) -> str:
    """Say which words shift between the groups or, without groups, which lean to a pole."""
    field = tables.settings["field"]
    rows = tables.shifts if field else sorted(tables.places, key=lambda row: -abs(row["score"]))
    tested = [row for row in rows if row["q_value"] is not None]
    if not tested:
        subject = f"A shift by {field}" if field else "A lean towards a pole"
        reason = "no word has enough uses and units in two groups" if field else "there are no random axes"
        return str(unmeasurable(reason).why_not(subject))
    found: dict[str, str] = {}
    for row in tested:
        if row["q_value"] < FOUND:
            estimate = Estimate(row["shift" if field else "score"], row["low"], row["high"])
            between = f" from {row['group_a']} to {row['group_b']}" if field else ""
            story = f"“{row['word']}”{between} towards {tables.pole(estimate.value)}"
            found.setdefault(row["word"], f"{story}, {'by' if field else 'at'} {estimate.with_interval()}")
    words = counted(len({row["word"] for row in tested}), "word")
    claim = f"shift by {field} beyond chance" if field else "lean more than on random axes"
    claimed = [row for row in tested if row["q_value"] < FOUND] or tested
    if field and all(row["usual_shift"] is not None for row in claimed):
        claim += " and comparable words"
    if not found:
        return f"Of {words}, none is shown to {claim}."
    stories = "; ".join(list(found.values())[:_NAMED])
    return f"Of {words}, {counted(len(found), 'is', 'are')} shown to {claim} (q < {FOUND}): {stories}."


def _listings(tables: _Tables) -> list[Listing]:
    places = {"word": "Word", "name": "Group", "uses": "Uses", "score": "Score", "span": "95% interval"}
    caption = f"Scores, below 0 towards {tables.pole(-1)} and above it towards {tables.pole(1)}."
    caption += " The last column says how often an axis of random words gives so strong a lean."
    listings = [_listing(caption, "axis", tables.places, places | {"p_lean": "p, random axes"})]
    if tables.shifts:
        shifts = {
            "word": "Word",
            "group_a": "From",
            "group_b": "To",
            "shift": "Shift",
            "span": "95% interval",
        }
        shifts |= {"usual_shift": "Usual", "q_value": "q"}
        caption = "Shifts between groups, beside the usual shift of comparable words."
        listings.append(_listing(caption, "axis_shifts", tables.shifts, shifts))
    return listings


def _listing(caption: str, table: str, rows: list[Row], headings: dict[str, str]) -> Listing:
    shown = []
    for row in rows[:_ROWS_SHOWN]:
        cells = {name: _rounded(row.get(name)) for name in ("score", "shift", "usual_shift", "low", "high")}
        cells["span"] = "" if row["low"] is None else f"{cells['low']} to {cells['high']}"
        cells |= {name: f"{row[name]:.2g}" for name in ("p_lean", "q_value") if row.get(name) is not None}
        shown.append(row | cells)
    return Listing.of(
        caption + (f" The table {table} has all." if len(shown) < len(rows) else ""), shown, headings
    )


def _rounded(value: float | None) -> str:
    return "" if value is None else f"{value:+.3f}".replace("-", "−")


def _chart(tables: _Tables, words: list[str]) -> Chart:
    """Draw the words along the axis, with a mark and an interval for each group."""
    places = [row for row in tables.places if row["word"] in words]
    words = sorted(words, key=lambda word: np.mean([row["score"] for row in places if row["word"] == word]))
    names = list(dict.fromkeys(row["name"] for row in sorted(places, key=lambda row: row["place"])))
    ends = [tables.settings[end][0][:14] for end in ("from", "to")]
    figure, axes = new_chart(f"← {ends[0]}     score     {ends[1]} →", "")
    figure.set_figheight(min(max(1.2 + len(words) * (0.2 + 0.06 * len(names)), 0.8 + 0.22 * len(names)), 12))
    axes.axvline(0, color=GREY, linewidth=0.8)
    for at, name in enumerate(names):
        rows = [row for row in places if row["name"] == name]
        heights = [words.index(row["word"]) + 0.7 * (at + 0.5) / len(names) - 0.35 for row in rows]
        colour = COLOURS[at] if len(names) <= len(COLOURS) else colormaps["viridis"](at / len(names))
        axes.hlines(heights, column(rows, "low"), column(rows, "high"), [colour], linewidth=1)
        axes.plot(column(rows, "score"), heights, "os^Dv"[at % 5], color=colour, label=f" {name[:24]}")
    axes.set_yticks(range(len(words)), [word[:30] for word in words])
    axes.set_ylim(len(words) - 0.5, -0.5)
    if tables.settings["field"]:
        figure.legend(title=tables.settings["field"][:24], loc="outside right upper")
    name = f"axis_{slug(tables.settings['poles'])}"
    return Chart(name, "The words along the axis, with 95% intervals.", figure)
