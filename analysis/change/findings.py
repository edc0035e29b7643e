"""What a result of `change` found, in words: its headline, a word's story, and the methods paragraph."""

from typing import Any

from ...report.numbers import Estimate, number
from ...report.papers import BENJAMINI
from ...wording import counted, in_space, listed
from .tables import FOUND, LABELS, SIZES, unit_plural

Row = dict[str, Any]

_NAMED = 10
HOW_TO_READ = (
    "A word's score is how much more its uses differ between two groups than within one, apart from the "
    "drift that all words share. It is near 0 for a word that is only ambiguous or rare, and near 1 if its "
    f"uses in the two groups have nothing in common. From {SIZES['small']} it is small: the word keeps other "
    f"company. From {SIZES['moderate']} it is moderate, and from {SIZES['large']} large: most uses are of "
    "another kind. A word stands out if it differs by more than chance, and its whole interval lies above "
    "the scores of nine in ten comparable words. The interval is for that word alone, while q allows for how "
    "many were tried."
)


def estimate(row: Row) -> Estimate:
    return Estimate(row["score"], row["low"], row["high"])


def differs(row: Row) -> bool:
    """Whether a row of `changed_words` differs by more than chance."""
    return row["q_value"] is not None and row["q_value"] < FOUND


def verdict(row: Row) -> str:
    """Say in a few words what is known of one word."""
    if row["score"] is None:
        return "cannot be measured"
    if row["q_value"] is None:
        return "not tested"
    if row["stands_out"]:
        return f"stands out; {row['size']}"
    if not differs(row):
        return "not shown to differ"
    return "differs" if row["threshold"] is None else "differs, as others do"


def finding(settings: Row, ranked: list[Row]) -> str:
    """Write a result's headline, from its rows of `changed_words`."""
    field = settings["field"] + _given(settings)
    if not any(row["score"] is not None for row in ranked):
        return f"Change by {field} cannot be measured here: no word is used widely enough in each group."
    return (
        f"By {field}, in layer {settings['layer']}{in_space(settings['space'])}: {answer(settings, ranked)}"
    )


def answer(settings: Row, ranked: list[Row]) -> str:
    """Count and name the content words that stand out, or else say why none does."""
    scored = [row for row in ranked if row["score"] is not None]
    if not scored:
        return "That cannot be measured here: no word is used widely enough in each group."
    content = [row for row in scored if not row["function_word"]]
    noun = "content word" if 0 < len(content) < len(scored) else "word"
    rows = content or scored
    words = counted(len(rows), noun)
    if standing := [row for row in rows if row["stands_out"]]:
        verb = "stands" if len(standing) == 1 else "stand"
        text = f"{len(standing):,} of {words} {verb} out. The most: {_named(standing)}."
    elif all(row["q_value"] is None for row in rows):
        cause = "cannot be measured here" if settings["permutations"] else "was not tested"
        text = f"Whether any of {words} differs by more than chance {cause}. At the top: {_named(rows)}."
    elif not (differing := [row for row in rows if differs(row)]):
        text = f"Of {words}, none is shown to differ by more than chance. At the top: {_named(rows)}."
    elif all(row["threshold"] is None for row in differing):
        text = (
            f"Of {words}, chance does not explain the difference of {len(differing):,}: {_named(differing)}. "
            "Whether comparable words differ as much is not measured here."
        )
    else:
        text = (
            f"Of {words}, none stands out. Chance does not explain the difference of {len(differing):,}, but "
            f"comparable words differ about as much. At the top: {_named(rows)}."
        )
    if content and (standing := [row for row in scored if row["function_word"] and row["stands_out"]]):
        text += f" Among function words, these stand out: {_named(standing)}."
    return text


def story(row: Row) -> str:
    """Say in a few sentences how a word differs."""
    word, between = f"“{row['word']}”", f"between {row['group_a']} and {row['group_b']}"
    if row["score"] is None:
        return f"The difference of {word} {between} cannot be measured here."
    text = f"{word} has a score of {estimate(row).with_interval()} {between}."
    if row["stands_out"]:
        text += f" That is {row['size']}, and stands out:"
    elif differs(row):
        text += " That is more than chance" + (
            "." if row["threshold"] is None else ", but does not stand out:"
        )
    elif row["q_value"] is not None:
        alone = ", given how many words were tried" if row["p_value"] < FOUND else ""
        return f"{text} Chance could explain that{alone} (q = {row['q_value']:.2g})."
    else:
        text += " It has no test" + ("." if row["threshold"] is None else ", but")
    if row["threshold"] is not None:
        text += (
            f" comparable words typically have {number(row['typical'])}, and nine in ten have less than "
            f"{number(row['threshold'])}."
        )
    if row["how"]:
        whose = "labels" if row["senses"] == LABELS else "senses, as the model finds and names them"
        text += f" In terms of its {whose}: {row['how']}."
    if row["step_a"] and (row["step_a"], row["step_b"]) != (row["group_a"], row["group_b"]):
        text += f" Its clearest step is from {row['step_a']} to {row['step_b']}."
    return text + (f" The score may be due to: {row['doubts']}." if row["doubts"] else "")


def method(settings: Row, groups: list[str], unit: str, *, of_sample: bool) -> str:
    """Write the result's part of the methods paragraph."""
    bins = "" if settings["bins"] is None else f" ({listed(groups)})"
    text = (
        f"We ranked {settings['unit']} by how much more their uses differ between groups by "
        f"{settings['field']}{bins} than within one group, by cosine in layer "
        f"{settings['layer']}{in_space(settings['space'])}, in groups where they have at least "
        f"{settings['min_count']} uses, with a sample of about {settings['sample']:,} where they have more"
    )
    if settings["where"]:
        text += f", and only where {settings['where']}"
    if settings["pool"] != "mean":
        text += f", with the {settings['pool']} piece for a word"
    if settings["control"]:
        text += f". We compared only texts that were alike in {listed(settings['control'])}"
    if settings["permutations"]:
        text += (
            f". We tested each with at least {settings['permutations']:,} permutations of "
            f"{unit_plural(unit)} (seed {settings['seed']}), and controlled the false discovery rate "
            f"{BENJAMINI.aside}"
        )
    if settings["drift_removed"]:
        text += (
            ". We took out the mean difference of ordinary words, and the effect of a word's spellings. A "
            f"word counted as standing out if its q was below {FOUND} and its 95% interval lay above the "
            "90th percentile of the scores of ordinary words "
        )
        text += "with the nearest numbers of uses in the sample" if of_sample else "of like frequency"
    return text + "."


def _given(settings: Row) -> str:
    return f", given {listed(settings['control'])}" if settings["control"] else ""


def _named(rows: list[Row]) -> str:
    return ", ".join(row["word"] for row in rows[:_NAMED])
