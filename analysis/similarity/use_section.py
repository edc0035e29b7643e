"""Does the model tell two uses of a word apart as people do?"""

from itertools import groupby
from typing import Any

from matplotlib.ticker import MaxNLocator

from ...query.columns import word_layer
from ...report.blocks import Block, Chart, Listing, Section, slug
from ...report.charts import BLUE, GREY, new_chart
from ...report.facts import Facts, column
from ...report.numbers import Estimate
from ...report.verdicts import SHARE, SIGNED, Verdict, judge
from ...wording import counted, listed
from .agreement import FOLDS
from .scores import PREFIX, USE

Row = dict[str, Any]

_SCORES = f"""
    FROM similarity JOIN (
        SELECT dataset, layer, count(DISTINCT word) AS words,
               count(DISTINCT list_sort([text1, text2])) AS distinct_pairs
        FROM similarity_pairs WHERE unit = '{USE}' AND cosine NOT NULL GROUP BY ALL
    ) USING (dataset, layer)
    WHERE unit = '{USE}' ORDER BY dataset, layer
"""


def sections(facts: Facts) -> list[Section]:
    if not (benchmarks := _benchmarks(facts)):
        return []
    chosen = [_usual_row(facts, rows) for rows in benchmarks]
    blocks: list[Block] = [
        "Each sentence is read alone, and the two uses of a pair are compared by their cosine. The intervals "
        "allow for pairs that share a word or a sentence. The verdict is for the layer in which words are "
        "studied by default, since the best of many layers is best partly by luck."
    ]
    if any(map(_is_yes_or_no, chosen)):
        blocks.append(
            "For the accuracy, two uses count as having one sense if their cosine is above a threshold. That "
            "is chosen on other pairs than those on which it is tried."
        )
    for rows in benchmarks:
        blocks += [_listing(rows), *_chart(rows)]
    scored = [name for name, result in facts.results.items() if name.startswith(PREFIX)]
    notes = [
        text for name in scored if facts.results[name].options["unit"] == USE for text in facts.notes(name)
    ]
    blocks.append(Listing("Notes on these scores.", ("Note",), [(text,) for text in sorted(notes)]))
    sets = [f"{row['dataset']} ({row['space']} vectors, {_measure(row)})" for row in chosen]
    method = f"We compared the cosines of pairs of uses with people's judgments in {listed(sets)}."
    if any(map(_is_yes_or_no, chosen)):
        method += f" The threshold for accuracy was chosen by {FOLDS}-fold cross-validation."
    return [
        Section(
            "Pairs of uses",
            list(map(finding_of, chosen)),
            blocks,
            question="Does the model tell two uses of a word apart as people do?",
            answer=" ".join(map(answer_of, chosen)),
            method=method,
        )
    ]


def brief(facts: Facts) -> list[Block]:
    """Give each benchmark's finding, and its scores in every layer."""
    return [
        block
        for rows in _benchmarks(facts)
        for block in (finding_of(_usual_row(facts, rows)), _listing(rows))
    ]


def judged(row: Row) -> Verdict:
    """Say whether a row of `similarity` shows agreement. Words are the units, unless there is only one."""
    units = (row["words"], "words") if row["words"] > 1 else (row["distinct_pairs"], "distinct pairs")
    return judge(
        _score(row),
        _chance(row),
        possible=SHARE if _is_yes_or_no(row) else SIGNED,
        units=units,
        undefined="the cosines or the judgments do not vary",
    )


def answer_of(row: Row) -> str:
    verdict, score = judged(row), _score(row)
    if not verdict.shown or score is None:
        return f"{row['dataset']}: {verdict.denial('the agreement')}"
    outcome = "Yes" if score.value > _chance(row) else "No, the opposite"
    return (
        f"{row['dataset']}: {outcome}. In layer {row['layer']}, {_measure(row)} is {score}, where full "
        f"agreement is 1 and chance gives {_chance(row):g}."
    )


def finding_of(row: Row) -> str:
    verdict, score = judged(row), _score(row)
    subject = f"On {row['dataset']}, agreement with people"
    if not verdict.measured or score is None:
        return str(verdict.why_not(subject))
    pairs = f"{row['pairs']:,} of {row['pairs'] + row['dropped']:,} pairs, {counted(row['words'], 'word')}"
    finding = (
        f"On {row['dataset']} ({pairs}), {_measure(row)} in layer {row['layer']} is {score.with_interval()}, "
        f"where chance gives {_chance(row):g}{'' if verdict.shown else ', so no agreement is shown'}."
    )
    if row["accuracy"] is not None:
        accuracy = _accuracy(row).with_interval("{:.1%}".format)
        finding += (
            f" A threshold chosen on other pairs gets {accuracy} right, and the commoner answer alone "
            f"gets {row['baseline']:.1%}."
        )
    return finding


def _benchmarks(facts: Facts) -> list[list[Row]]:
    return [list(rows) for _, rows in groupby(facts.rows(_SCORES), lambda row: row["dataset"])]


def _usual_row(facts: Facts, rows: list[Row]) -> Row:
    usual = word_layer(facts.run, None)
    return min(rows, key=lambda row: abs(row["layer"] - usual))


def _is_yes_or_no(row: Row) -> bool:
    return row["baseline"] is not None


def _measure(row: Row) -> str:
    return "the area under the curve" if _is_yes_or_no(row) else "Spearman's correlation"


def _chance(row: Row) -> float:
    return 0.5 if _is_yes_or_no(row) else 0.0


def _score_columns(row: Row) -> tuple[str, str, str]:
    return ("auc", "auc_low", "auc_high") if _is_yes_or_no(row) else ("spearman", "low", "high")


def _score(row: Row) -> Estimate | None:
    value, low, high = (row[name] for name in _score_columns(row))
    return None if value is None else Estimate(value, low, high)


def _accuracy(row: Row) -> Estimate:
    return Estimate(row["accuracy"], row["accuracy_low"], row["accuracy_high"])


def _listing(rows: list[Row]) -> Listing:
    names = ["layer", *_score_columns(rows[0])]
    if _is_yes_or_no(rows[0]):
        names += ["accuracy", "accuracy_low", "accuracy_high"]
    headings = ["Layer", _measure(rows[0]).removeprefix("the ").capitalize(), "95% from", "95% to"]
    if _is_yes_or_no(rows[0]):
        headings += ["Accuracy", "Accuracy from", "Accuracy to"]
    cells = [
        [*(None if row[name] is None else round(row[name], 3) for name in names), judged(row).outcome]
        for row in rows
    ]
    caption = f"{rows[0]['dataset']} by layer, with {rows[0]['space']} vectors."
    return Listing(caption, [*headings, "Verdict"], cells)


def _chart(rows: list[Row]) -> list[Chart]:
    if len(rows) < 2 or not any(judged(row).measured for row in rows):
        return []
    layers = column(rows, "layer")
    scores, lows, highs = (column(rows, name) for name in _score_columns(rows[0]))
    figure, axes = new_chart("layer", _measure(rows[0]).removeprefix("the "))
    axes.plot(layers, scores, "o-", color=BLUE)
    axes.fill_between(layers, lows, highs, color=BLUE, alpha=0.2, linewidth=0)
    axes.axhline(_chance(rows[0]), color=GREY, linestyle="--")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    caption = f"{rows[0]['dataset']} by layer, with the 95% interval. The dashed line is chance."
    return [Chart(f"similarity_uses_{slug(rows[0]['dataset'])}", caption, figure)]
