"""The report's section on pseudowords: does a point of the space stand for one sense of a word?

In its charts a line or a solid bar is the lower bound. Where hardly any word is judged there is none.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray
from scipy.special import stdtrit

from ...report.blocks import Block, Chart, Heading, Listing, Section
from ...report.charts import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, new_chart
from ...report.facts import Facts, column
from ...report.numbers import Estimate, number
from ...report.papers import KARIDI
from ...report.verdicts import SHARE, SIGNED, Verdict, judge, spans_nearly_all, unmeasurable
from ...wording import counted, listed, percent
from .files import RESULT
from .settings import EXPERIMENTS, NEEDS

Rows = list[dict[str, Any]]
# An experiment's findings and blocks.
Part = tuple[list[str], list[Block]]

_TITLE = "Pseudowords"
_ASKS = {
    "specialization": "Does a pseudoword make the model's guesses keep to the sense of its sentence?",
    "interpolation": "Between the pseudowords of two senses, where does one give way to the other?",
    "perturbation": "How far can a pseudoword be moved before it loses its sense? Epsilon is that distance.",
    "generalization": "Does one pseudoword for a sense also work in sentences that it was not fitted to?",
}
# The method that an experiment holds against the plain word, and what to call it.
_CONTRASTS = {
    "specialization": ("pseudoword", "a pseudoword"),
    "generalization": ("summed", "one pseudoword for a sense"),
}
_SHOWN, _BRIEF_PROBES = 100, 12
_HEADINGS = {
    "sentence_a": "Sentence A",
    "sentence_b": "Sentence B",
    "at_a": "At A",
    "at_b": "At B",
    "masked_word": "Masked word",
}
_FEW_JUDGED = "the lexicon judges too few of the predicted words"
# A method's gain over the plain word in each frame, with the unjudged words counted against it and for it.
# The probes of one frame share the plain word's predictions, so they are one observation.
_GAINS = """
    SELECT avg((verdict = 'correct')::INT) FILTER (method = $method)
            - avg((verdict <> 'wrong')::INT) FILTER (method = 'vanilla') AS least,
        avg((verdict <> 'wrong')::INT) FILTER (method = $method)
            - avg((verdict = 'correct')::INT) FILTER (method = 'vanilla') AS most
    FROM mapp_predictions JOIN (SELECT probe_id, frame FROM mapp_probes) USING (probe_id)
    WHERE experiment = $experiment AND rank <= 5 AND verdict NOT NULL
    GROUP BY frame ORDER BY frame
"""


METHODS = {
    "vanilla": "plain word",
    "pseudoword": "pseudoword",
    "summed": "summed loss",
    "mean": "mean of pseudowords",
}
_COLOURS = {"vanilla": GREY, "pseudoword": BLUE, "summed": BLUE, "mean": GREEN}
_VERDICTS = {
    "sense_a": ("sense A", "o-", BLUE),
    "sense_b": ("sense B", "s-", ORANGE),
    "neither": ("neither", "^-", RED),
    "both_senses": ("both", "v-", PURPLE),
    "unjudged": ("unjudged", ":", GREY),
}
_PALE = 0.25


def sections(facts: Facts) -> list[Section]:
    if RESULT not in facts.results:
        return []
    options = facts.results[RESULT].options
    accuracy = facts.named("mapp_accuracy")
    [fits] = facts.named("mapp_fits")
    parts = [
        _PARTS[name](facts, [row for row in accuracy if row["experiment"] == name])
        for name in options["experiments"]
    ]
    opening = (
        f"{counted(fits['pseudowords'], 'pseudoword was', 'pseudowords were')} fitted with "
        f"{options['model']['name']}, at a median loss of {number(fits['median_loss'])}."
    )
    findings = [line for lines, _ in parts for line in lines]
    unscored = ["The accuracy of pseudowords: the probes name no senses."] if not findings else []
    blocks = [opening, *_method(options, fits)]
    for name, (lines, experiment_blocks) in zip(options["experiments"], parts, strict=True):
        if lines or experiment_blocks:
            blocks += [Heading(name.capitalize()), _ASKS[name], *lines, *experiment_blocks]
    skipped = [
        f"The {name} experiment with pseudowords: "
        + (f"it needs {NEEDS[name]}. With those, " if name in NEEDS else "")
        + "`bertspace mapp PROBES --out RUN --experiments all` runs it."
        for name in EXPERIMENTS
        if name not in options["experiments"]
    ]
    section = Section(
        _TITLE,
        [opening, *findings],
        blocks,
        [*unscored, *skipped],
        question="Does the vector of one use hold that use's sense?",
        answer=_answer(facts, [row for row in accuracy if row["experiment"] == "specialization"]),
        papers=(KARIDI,),
        method=f"Following {KARIDI}, we fitted {counted(fits['pseudowords'], 'pseudoword')} to layer "
        f"{options['layer']} of {options['model']['name']}, each the best of "
        f"{counted(options['starts'], 'start')} of {options['optimizer']} with at most "
        f"{options['evaluations']:,} evaluations, for {listed(options['experiments'])}. Predictions were "
        f"judged by {listed([lexicon['name'] for lexicon in options['lexicons']])}." + _chosen_masks(options),
    )
    return [section]


def judged_gain(gains: Rows) -> tuple[Estimate | None, Verdict]:
    """Judge a gain over the plain word by a paired t test across frames, whatever the unjudged words are."""
    units = len(gains), "probes with different frames"
    if len(gains) < 2:
        return None, judge(None, units=units)
    least, most = (np.array(column(gains, bound)) for bound in ("least", "most"))
    reach = stdtrit(len(gains) - 1, 0.975) / np.sqrt(len(gains))
    gain = Estimate(
        float(least.mean() + most.mean()) / 2,
        float(least.mean() - reach * least.std(ddof=1)),
        float(most.mean() + reach * most.std(ddof=1)),
    )
    return gain, judge(gain, possible=SIGNED, units=units)


def _against_the_plain_word(facts: Facts, experiment: str, method: str, subject: str) -> str:
    """Write the verdict on whether a method keeps to the sense better than the plain word does."""
    gain, verdict = judged_gain(facts.rows(_GAINS, experiment=experiment, method=method))
    if gain and verdict.shown:
        way = "better" if gain.value > 0 else "worse"
        return f"{subject.capitalize()} keeps to the sense {way} than the plain word does."
    claim = f"{subject} keeps to the sense better than the plain word"
    return verdict.why_not(f"Whether {claim}") or f"It is not shown that {claim} does."


def _answer(facts: Facts, accuracy: Rows) -> str:
    """Say whether pseudowords keep to the sense more than plain words do, from specialization's rows."""
    if not accuracy:
        reason = "it takes the specialization experiment, with probes that name their senses"
        return unmeasurable(reason).denial("the difference")
    if _hardly_judged(accuracy):
        return unmeasurable(_FEW_JUDGED).denial("the difference") + " Read them in the tables."
    five = {row["method"]: _bounds(row) for row in accuracy if row["top"] == 5}
    return (
        f"{_against_the_plain_word(facts, 'specialization', 'pseudoword', 'that vector')} When the model "
        f"fills a blank in the sentence, {five['pseudoword']} of its guesses fit the sense if it reads that "
        f"vector, and {five['vanilla']} if it reads the word."
    )


def brief(facts: Facts) -> list[Block]:
    """Return what the command prints: the first probes' top 5 words, and each experiment's scores."""

    def listing(caption: str, rows: Rows) -> Listing:
        names = rows[0] if rows else ()
        used = {name: name for name in names if any(row[name] is not None for row in rows)}
        return Listing.of(caption, rows, used)

    words = facts.named("mapp_top_words")
    blocks: list[Block] = [listing("The top 5 predictions", words[:_BRIEF_PROBES])]
    if len(words) > _BRIEF_PROBES:
        blocks.append(f"... and {len(words) - _BRIEF_PROBES:,} more: bertspace sql RUN --name mapp_top_words")
    accuracy, shares = facts.named("mapp_accuracy"), facts.named("mapp_interpolation")
    by_experiment = {
        name: [row for row in accuracy if row["experiment"] == name]
        for name in dict.fromkeys(row["experiment"] for row in accuracy)
    }
    unjudged = [name for name, rows in by_experiment.items() if _hardly_judged(rows)]
    if shares and _ends_hardly_judged(shares):
        unjudged.append("interpolation")
        shares = []
    accuracy = [row for row in accuracy if row["experiment"] not in unjudged and not _says_nothing(row)]
    for caption, rows in (("Accuracy", accuracy), ("Interpolation", shares)):
        blocks.append(listing(f"{caption} of the top 5", [row for row in rows if row["top"] == 5]))
    verdicts = list(map(_unjudged, unjudged))
    for name in by_experiment:
        if name in _CONTRASTS and name not in unjudged:
            verdicts.append(_against_the_plain_word(facts, name, *_CONTRASTS[name]))
    return [*verdicts, *blocks]


def _says_nothing(row: dict[str, Any]) -> bool:
    """Say whether so many words are unjudged that a share could be nearly anything."""
    return spans_nearly_all(Estimate(row["lower"], row["lower"], row["upper"]), SHARE)


def _hardly_judged(accuracy: Rows) -> bool:
    """Say whether an experiment lacks a figure for one of its methods, before any perturbation."""
    return any(_says_nothing(row) for row in accuracy if row["top"] == 5 and not row["epsilon"])


def _ends_hardly_judged(shares: Rows) -> bool:
    """Say the same of the two ends of an interpolation."""
    ends = [row for row in shares if row["top"] == 5 and row["alpha"] in (0, 1)]
    return any(_says_nothing({"lower": 0, "upper": row["unjudged"]}) for row in ends)


def _unjudged(experiment: str) -> str:
    return (
        f"{unmeasurable(_FEW_JUDGED).why_not(f'The accuracy of the {experiment} experiment')} "
        "`bertspace mapp --out RUN --rescore --lexicon FILE` judges them by a lexicon that has them."
    )


def _method(options: dict[str, Any], fits: dict[str, Any]) -> list[Block]:
    agreement = fits["agreement"]
    lexicons = ", ".join(lexicon["name"] for lexicon in options["lexicons"])
    return [
        "Each probe is a sentence with one word to study, the focus, and another to mask; its frame is the "
        "sentence around those. A pseudoword stands in for the focus. It is fitted to give the vector that "
        "the focus has in the whole sentence, and the model's guesses at the mask then show what that vector "
        "holds. The loss is how far the fit misses, so 0 is best." + _chosen_masks(options),
        f"The targets are from layer {options['layer']} of {options['model']['name']}. Each fit is the best "
        f"of {counted(options['starts'], 'start')} of {options['optimizer']}, limited to "
        f"{options['evaluations']:,} evaluations. The highest loss is {number(fits['highest_loss'])} and the "
        f"median length {number(fits['median_norm'])}; {percent(fits['decode_to_focus'])} decode to the "
        "focus word at their own position."
        + ("" if agreement is None else f" Two starts share {percent(agreement)} of their top 5."),
        f"Senses are judged by these lexicons: {lexicons}. "
        "A word that they lack is unjudged, so an accuracy is a range: its lower bound counts such words as "
        "wrong, and its upper bound as correct. Coverage is the share that is judged.",
    ]


def _chosen_masks(options: dict[str, Any]) -> str:
    """Write a sentence on the masks that the model chose, to follow another, if there are any."""
    if not options.get("chosen_masks"):
        return ""
    return (
        f" For {counted(options['chosen_masks'], 'probe')}, the masked word is the one whose predictions a "
        "trial pseudoword changed most."
    )


def _specialization(facts: Facts, accuracy: Rows) -> Part:
    words = _words(facts, "Specialization", "mapp_top_words")
    if not accuracy:
        return [], [words]
    if _hardly_judged(accuracy):
        return [_unjudged("specialization")], [words]
    five = {row["method"]: row for row in accuracy if row["top"] == 5}
    finding = (
        f"Of the top 5 predictions for {counted(five['vanilla']['probes'], 'probe')}, "
        f"{_bounds(five['pseudoword'])} are in the sentence's sense with the pseudoword, and "
        f"{_bounds(five['vanilla'])} with the plain word."
    )
    verdict = _against_the_plain_word(facts, "specialization", *_CONTRASTS["specialization"])
    return [finding, verdict], [*_scores(facts, "specialization", accuracy), words]


def _interpolation(facts: Facts, accuracy: Rows) -> Part:
    words = _words(facts, "Interpolation", "mapp_interpolation_words")
    shares = facts.named("mapp_interpolation")
    if not shares:
        return [], [words]
    if _ends_hardly_judged(shares):
        return [_unjudged("interpolation")], [words]
    curves = {top: [row for row in shares if row["top"] == top] for top in (1, 5)}
    first, *_, last = curves[5]
    most = {name: max(row[name] for row in curves[5]) for name in ("neither", "unjudged")}
    finding = (
        f"From one pseudoword to the other, in {counted(first['pairs'], 'minimal pair')}, the first sense "
        "goes from "
        f"{percent(first['sense_a'])} of the top 5 to {percent(last['sense_a'])}, and the second from "
        f"{percent(first['sense_b'])} to {percent(last['sense_b'])}; on the way at most "
        f"{percent(most['neither'])} have neither, and {percent(most['unjudged'])} are unjudged."
    )
    return [finding], [*(interpolation_chart(top, rows) for top, rows in curves.items()), words]


def _perturbation(facts: Facts, accuracy: Rows) -> Part:
    if not accuracy:
        return [], []
    if _hardly_judged(accuracy):
        return [_unjudged("perturbation")], []
    five = [row for row in accuracy if row["top"] == 5]
    shares = facts.named("mapp_void_share")
    nearest: dict[int, dict[str, Any]] = {}
    for void in facts.named("voids"):
        if void["experiment"] == "perturbation":
            nearest.setdefault(void["probe_id"], void)
    finding = perturbation_finding(five, shares)
    return [finding], [
        perturbation_chart(five, shares),
        Listing(
            "Perturbation, top 5. A void is a vector whose five words are all judged to have no known "
            "sense of the focus.",
            ("Epsilon", "In the sense", "Coverage", "Vectors", "Voids"),
            [
                (
                    f"{row['epsilon']:.1f}",
                    _bounds(row),
                    percent(row["coverage"]),
                    void["vectors"],
                    void["voids"],
                )
                for row, void in zip(five, shares, strict=True)
            ],
        ),
        _first(
            "The void nearest to each pseudoword. The query `voids` lists them all.",
            ("Sentence", "Masked word", "Epsilon", "Direction", "Top 5"),
            [
                (row["sentence"], row["masked_word"], f"{row['epsilon']:.1f}", row["direction"], row["words"])
                for row in nearest.values()
            ],
        ),
    ]


def perturbation_finding(accuracy: Rows, voids: Rows) -> str:
    """Give the top 5's accuracy at the least and the greatest distance that enough words are judged at."""
    measured = [row for row in accuracy if row["epsilon"] and not _says_nothing(row)]
    if not measured:
        return _unjudged("perturbation")
    near, far = measured[0], measured[-1]
    finding = (
        f"Moved by a cosine distance of {near['epsilon']:.1f}, {counted(near['probes'], 'pseudoword')} "
        f"kept {_bounds(near)} of the top 5 in the sense"
    )
    if far is not near:
        finding += f", and by {far['epsilon']:.1f}, {_bounds(far)}"
    moved = [row for row in voids if row["epsilon"]]
    share = {bound: float(np.mean(column(moved, bound))) for bound in ("lower", "upper")}
    if _says_nothing(share):
        return f"{finding}. {unmeasurable(_FEW_JUDGED).why_not('The share of voids')}"
    vectors = sum(row["vectors"] for row in moved)
    return f"{finding}; {_bounds(share)} of {vectors:,} perturbed vectors are voids."


def _generalization(facts: Facts, accuracy: Rows) -> Part:
    words = _words(facts, "Generalization", "mapp_generalization_words")
    if not accuracy:
        return [], [words]
    if _hardly_judged(accuracy):
        return [_unjudged("generalization")], [words]
    five = {row["method"]: _bounds(row) for row in accuracy if row["top"] == 5}
    finding = (
        f"In unseen frames, one pseudoword for a sense gives {five['summed']} when fitted to the summed loss "
        f"and {five['mean']} as a mean, against {five['vanilla']} for the plain word."
    )
    verdict = _against_the_plain_word(facts, "generalization", *_CONTRASTS["generalization"])
    return [finding, verdict], [*_scores(facts, "generalization", accuracy), words]


_PARTS: dict[str, Callable[[Facts, Rows], Part]] = {
    "specialization": _specialization,
    "interpolation": _interpolation,
    "perturbation": _perturbation,
    "generalization": _generalization,
}


def _scores(facts: Facts, experiment: str, accuracy: Rows) -> list[Block]:
    methods = list(dict.fromkeys(row["method"] for row in accuracy))
    senses: dict[tuple[str, str, int], dict[str, str]] = {}
    for row in facts.named("mapp_by_sense"):
        if row["experiment"] == experiment:
            senses.setdefault((row["focus"], row["sense"], row["probes"]), {})[row["method"]] = _bounds(row)
    return [
        accuracy_chart(experiment, accuracy),
        Listing(
            f"{experiment.capitalize()}: accuracy over {counted(accuracy[0]['probes'], 'probe')}.",
            ("Top", "Method", "In the sense", "Coverage"),
            [
                (row["top"], METHODS[row["method"]], _bounds(row), percent(row["coverage"]))
                for row in accuracy
            ],
        ),
        _first(
            f"{experiment.capitalize()}: accuracy of the top 5, by sense.",
            ("Focus", "Sense", "Probes", *(METHODS[method].capitalize() for method in methods)),
            [(*sense, *(found[method] for method in methods)) for sense, found in senses.items()],
        ),
    ]


def _words(facts: Facts, experiment: str, query: str) -> Listing:
    rows = facts.named(query)
    columns = [name for name in rows[0] if not name.endswith("_id")]
    if not any(row["masked_word"] for row in rows):
        columns.remove("masked_word")
    headings = [_HEADINGS.get(name) or METHODS.get(name, name).capitalize() for name in columns]
    return _first(
        f"{experiment}: the top 5 predictions.", headings, [[row[name] for name in columns] for row in rows]
    )


def _first(caption: str, headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> Listing:
    """List the first rows, and say so if there are more."""
    cut = f" The first {_SHOWN} of {len(rows):,} are shown." if len(rows) > _SHOWN else ""
    return Listing(caption + cut, headings, rows[:_SHOWN])


def _bounds(row: dict[str, Any]) -> str:
    """Write an accuracy as a range, or as one figure if everything is judged."""
    if _says_nothing(row):
        return "too few judged"
    return " to ".join(dict.fromkeys(percent(row[bound]) for bound in ("lower", "upper")))


def accuracy_chart(experiment: str, rows: Rows) -> Chart:
    """Draw each method's accuracy. What is unjudged is an outline: a filled bar would read as a score."""
    figure, axes = _shares("predictions counted", "in the sense")
    methods = [method for method in METHODS if any(row["method"] == method for row in rows)]
    tops = sorted({row["top"] for row in rows})
    width = 0.8 / len(methods)
    for place_in_group, method in enumerate(methods):
        of_method = [row for row in rows if row["method"] == method]
        places = np.arange(len(tops)) - 0.4 + (place_in_group + 0.5) * width
        lower, upper = (_judged(of_method, bound) for bound in ("lower", "upper"))
        outline: dict[str, Any] = {"fill": False, "edgecolor": _COLOURS[method], "linestyle": ":"}
        axes.bar(places, upper - lower, width * 0.9, lower, **outline)
        axes.bar(places, lower, width * 0.9, color=_COLOURS[method], label=METHODS[method])
        for place in places[np.isnan(lower)]:
            axes.text(place, 0.03, "too few judged", color=GREY, rotation=90, horizontalalignment="center")
    axes.set_xlim(-0.5, len(tops) - 0.5)
    axes.set_xticks(range(len(tops)), [f"top {top}" for top in tops])
    figure.legend(loc="outside upper center", ncols=3)
    caption = (
        f"{experiment.capitalize()}: predictions judged to be in the probe's sense. The dotted outline is "
        "what the unjudged words could add."
    )
    return Chart(f"mapp_{experiment}", caption, figure)


def interpolation_chart(top: int, rows: Rows) -> Chart:
    figure, axes = _shares("alpha, the weight of sense B's pseudoword", f"of the top {top}")
    for name, (label, style, colour) in _VERDICTS.items():
        if name in ("sense_a", "sense_b", "neither") or any(column(rows, name)):
            shares = [row[name] if row["unjudged"] < 1 or name == "unjudged" else np.nan for row in rows]
            axes.plot(column(rows, "alpha"), shares, style, color=colour, label=label)
    figure.legend(loc="outside upper center", ncols=3)
    pairs = counted(rows[0]["pairs"], "minimal pair")
    caption = f"Interpolation: the senses of the top {top}, averaged over {pairs}."
    return Chart(f"mapp_interpolation_top_{top}", caption, figure)


def perturbation_chart(accuracy: Rows, voids: Rows) -> Chart:
    figure, axes = _shares("epsilon, the cosine distance from the pseudoword", "share")
    for rows, label, colour in (
        (accuracy, "top 5 in the sense", BLUE),
        (voids, "vectors that are voids", RED),
    ):
        epsilons, lower = column(rows, "epsilon"), _judged(rows, "lower")
        axes.fill_between(epsilons, lower, _judged(rows, "upper"), color=colour, alpha=_PALE, linewidth=0)
        axes.plot(epsilons, lower, "o-", color=colour, label=label)
    figure.legend(loc="outside upper center", ncols=2)
    caption = "Perturbation: accuracy and voids by epsilon. A band shows what the unjudged words could add."
    return Chart("mapp_perturbation", caption, figure)


def _judged(rows: Rows, bound: str) -> NDArray[np.float64]:
    """Return one bound of each row, with a gap where the bounds say nothing."""
    return np.array([np.nan if _says_nothing(row) else row[bound] for row in rows])


def _shares(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure, axes = new_chart(x_label, y_label)
    axes.set_ylim(0, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure, axes
