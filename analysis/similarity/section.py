"""Do cosines follow people's similarity ratings, and how do the baselines do?"""

from itertools import groupby
from typing import Any

from matplotlib.ticker import MaxNLocator

from ...inputs.benchmarks.similarity_sets import PUBLIC_SETS
from ...report.blocks import Block, Chart, Listing, Section, slug
from ...report.charts import BLUE, GREY, ORANGE, new_chart
from ...report.facts import Facts, column
from ...report.numbers import Estimate
from ...report.papers import MICKUS
from ...report.verdicts import SIGNED, Verdict, judge
from ...wording import counted, in_space, listed
from ..analyze import cosines_section
from ..analyze.section import headlines, warnings
from ..summary import headline_figures
from . import use_section
from .scores import NOT_RUN, PREFIX, USE, scorings_among, setting_of

_TITLE = "Similarity"
_METHODS = {
    "centroids": "centroids",
    "one_sentence": "one sentence an input",
    "two_sentences": "two sentences an input",
    "skip_thought": "Skip-Thought",
    "use": "Universal Sentence Encoder",
    "infersent": "InferSent",
}
_LONGEST_LABEL = 26
# A pair that is listed twice, in either order, is no new evidence.
_DISTINCT_PAIRS = """
    SELECT dataset, method, count(DISTINCT list_sort([text1, text2])) AS pairs FROM similarity_pairs
    WHERE cosine NOT NULL AND (layer = $layer OR layer IS NULL) GROUP BY ALL
"""

Rows = list[dict[str, Any]]


def sections(facts: Facts) -> list[Section]:
    return [_section(facts), *use_section.sections(facts)]


def brief(facts: Facts) -> list[Block]:
    """List every score that the run has, since scores are read side by side."""
    whole = Facts(facts.run, facts.run.contents())
    scores = _with_verdicts(whole, _with_settings(whole, whole.named("similarity_scores")))
    printed = [row | {"verdict": row["verdict"] and row["verdict"].outcome} for row in scores]
    blocks: list[Block] = [*_unmeasured(scores), *use_section.brief(whole)]
    if scores or not blocks:
        blocks.append(Listing.of("Benchmark scores", printed))
    return [*warnings(whole), *blocks, headlines(whole)] if "word2vec" in facts.results else blocks


def _section(facts: Facts) -> Section:
    order = "unit DESC, dataset, quoted, layer IS NULL, method, layer"
    query = f"FROM similarity WHERE unit <> '{USE}' ORDER BY {order}"
    rows = _with_verdicts(facts, _with_settings(facts, facts.rows(query)))
    missing = [text for name in PUBLIC_SETS for text in facts.notes(f"skipped-{name}")]
    if "word2vec" not in facts.results and rows:
        missing.append("The word2vec baseline: `bertspace similarity RUN --word2vec train` computes it.")
    if not rows:
        usual = ["Word and sentence similarity: `bertspace similarity RUN` computes them."]
        return Section(_TITLE, _word2vec_cosines(facts), missing=missing or usual)
    findings: list[str] = []
    blocks: list[Block] = [
        "Each score is Spearman's correlation between a benchmark's ratings and cosines, with an interval "
        "that allows for shared texts. A word is its type's centroid, and a sentence is the sum of its "
        "tokens. The paper's figures are for bert-large-uncased and for a word2vec trained on BooksCorpus, "
        "and it does not name its splits. A quoted system was not run here."
    ]
    charts = []
    for (_, dataset), group in groupby(rows, lambda row: (row["unit"], row["dataset"])):
        layered = list(group)
        shown = [row for row in layered if row["layer"] in (None, facts.layer)]
        name = f"similarity_{slug(shown[0]['public_set'] or dataset)}"
        findings += findings_of(shown)
        blocks.append(_listing(shown))
        charts += [*_scores(name, shown), *_by_layer(name, layered)]
    scored = [
        name
        for name, result in facts.results.items()
        if name.startswith(PREFIX) and result.options["unit"] != USE
    ]
    notes = sorted(text for name in ("word2vec", *scored) for text in facts.notes(name))
    sources = dict.fromkeys(
        (_method(row), row["source"]) for row in rows if row["layer"] is None and row["pairs"]
    )
    blocks += [
        *charts,
        Listing("Where the baselines' vectors came from.", ("Baseline", "Source"), list(sources)),
        Listing("What the scores leave out.", ("Note",), [(text,) for text in notes]),
    ]
    scored_here = [row for row in rows if not row["quoted"]]
    datasets = list(dict.fromkeys(row["dataset"] for row in scored_here))
    return Section(
        _TITLE,
        findings + _word2vec_cosines(facts),
        blocks,
        missing,
        question="Does the model find alike what people find alike?",
        answer=answer_of([row for row in rows if row["layer"] == facts.layer]),
        papers=(MICKUS,),
        method="We correlated cosines with the ratings of "
        f"{listed(datasets)} by Spearman's ρ, for these methods: "
        f"{'; '.join(dict.fromkeys(map(_method, scored_here)))}.",
    )


def judged(row: dict[str, Any], distinct_pairs: int) -> Verdict:
    """Say whether a row of `similarity` shows a correlation."""
    score = None if row["spearman"] is None else _estimate(row)
    units = distinct_pairs, "distinct pairs"
    return judge(score, possible=SIGNED, units=units, undefined="the cosines or the ratings do not vary")


def _with_verdicts(facts: Facts, rows: Rows) -> Rows:
    """Give each score that was computed here its verdict, and blank those that cannot be measured."""
    distinct = {(row["dataset"], row["method"]): row["pairs"] for row in facts.rows(_DISTINCT_PAIRS)}
    for row in rows:
        pairs = distinct.get((row["dataset"], row["method"]), 0)
        row["verdict"] = None if row["quoted"] else judged(row, pairs)
        if row["verdict"] and not row["verdict"].measured:
            row.update(spearman=None, low=None, high=None)
    return rows


def answer_of(rows: Rows) -> str:
    """Answer the section's question from the scores of the run's own model, which baselines are not."""
    if not rows:
        return "That cannot be measured here: only baselines were scored."
    if not any(row["verdict"].measured for row in rows):
        return str(rows[0]["verdict"].denial("the agreement"))
    outcomes = []
    for row in rows:
        outcome = "not shown" if row["verdict"].measured else "cannot be measured"
        if row["verdict"].shown:
            outcome = f"{'yes' if row['spearman'] > 0 else 'no, the opposite'}, {_estimate(row)}"
        outcomes.append(f"On {row['dataset']} ({_method(row)}, {counted(row['pairs'], 'pair')}): {outcome}.")
    return " ".join([*outcomes, "Full agreement with people's ranking is 1, and chance gives 0."])


def _method(row: dict[str, Any]) -> str:
    remark = " (quoted)" if row["quoted"] else in_space(row.get("space"))
    return f"{_METHODS.get(row['method'], row['method'])}{remark}"


def _estimate(row: dict[str, Any]) -> Estimate:
    return Estimate(row["spearman"], row["low"], row["high"])


def findings_of(rows: Rows) -> list[str]:
    """Give one benchmark's scores in sentences."""
    scores = []
    for row in rows:
        if row["verdict"] and row["verdict"].measured:
            pairs = f"{row['pairs']:,} of {row['pairs'] + row['dropped']:,} pairs"
            doubt = "" if row["verdict"].shown else ", so no agreement is shown"
            scores.append(f"{_estimate(row).with_interval()} with {_method(row)} on {pairs}{doubt}")
    if not scores:
        return _unmeasured(rows)
    opening = f"On the {rows[0]['unit']} pairs of {rows[0]['dataset']}, Spearman's correlation is"
    return [f"{opening} {'; '.join(scores)}.", *_unmeasured(rows)]


def _unmeasured(rows: Rows) -> list[str]:
    """Say which scores cannot be measured, and why."""
    return [
        row["verdict"].why_not(f"On {row['dataset']}, the correlation of {_method(row)}")
        for row in rows
        if row["verdict"] and not row["verdict"].measured
    ]


def _with_settings(facts: Facts, rows: Rows) -> Rows:
    """Beside each figure of the paper's, say how its setting differs, from the results' options."""
    settings = {
        (score["dataset"], score["method"]): setting_of(facts.run, score)
        for score in scorings_among(facts.results.values())
    }
    for row in rows:
        if row["paper_value"] is not None:
            row["paper_setting"] = NOT_RUN if row["quoted"] else settings[row["dataset"], row["method"]]
    return rows


def _word2vec_cosines(facts: Facts) -> list[str]:
    if not (difference := cosines_section.verdict(facts, "word2vec_cosines")):
        return []
    if reason := difference.why_not("With word2vec's vectors, the difference between the two sentences"):
        return [reason]
    d = headline_figures(facts, "word2vec_cosines")["cohens_d"]
    outcome = "the sentences themselves differ" if difference.shown else "a difference is not shown"
    return [
        "With word2vec's vectors, which know neither segment nor position, the cosines of first against "
        f"second sentences give d = {d.with_interval()}: {outcome}."
    ]


def _listing(rows: Rows) -> Listing:
    cells = [
        (
            _method(row),
            row["spearman"],
            _estimate(row).span(),
            row["paper_value"],
            row["paper_setting"],
            row["pairs"],
            row["dropped"],
        )
        for row in rows
    ]
    caption = f"{rows[0]['dataset']}: {rows[0]['unit']} pairs."
    if len({row["pairs"] for row in rows if not row["quoted"]}) > 1:
        caption += " The methods did not score the same pairs."
    return Listing(
        caption, ("Method", "Spearman", "95% interval", "Paper", "Setting", "Pairs", "Dropped"), cells
    )


def _scores(name: str, rows: Rows) -> list[Chart]:
    if len(rows) < 2 or all(row["spearman"] is None for row in rows):
        return []
    figure, axes = new_chart("Spearman's correlation", "")
    places = range(len(rows))
    axes.hlines(places, column(rows, "low"), column(rows, "high"), color=BLUE)
    axes.plot(column(rows, "spearman"), places, "o", color=BLUE, label="this run")
    if any(row["paper_value"] for row in rows):
        same = all(row["paper_setting"] in (None, "same", NOT_RUN) for row in rows)
        paper = "paper" if same else "paper, in another setting"
        axes.plot(column(rows, "paper_value"), places, "D", color=ORANGE, fillstyle="none", label=paper)
    labels = [_method(row).replace("Universal Sentence Encoder", "USE") for row in rows]
    axes.set_yticks(
        places, [label if len(label) <= _LONGEST_LABEL else f"…{label[-_LONGEST_LABEL:]}" for label in labels]
    )
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(axis="y", color=GREY, alpha=0.2)
    figure.legend(loc="outside upper right", ncols=2)
    return [Chart(name, f"{rows[0]['dataset']}: each method, with its 95% interval.", figure)]


def _by_layer(name: str, rows: Rows) -> list[Chart]:
    layered = [row for row in rows if row["layer"] is not None and row["spearman"] is not None]
    if len({row["layer"] for row in layered}) < 2:
        return []
    figure, axes = new_chart("layer", "Spearman's correlation")
    for method, group in groupby(layered, _method):
        points = list(group)
        axes.plot(column(points, "layer"), column(points, "spearman"), "o-", label=method)
        axes.fill_between(
            column(points, "layer"), column(points, "low"), column(points, "high"), alpha=0.2, linewidth=0
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return [Chart(f"{name}_by_layer", f"{rows[0]['dataset']} by layer.", figure)]
