"""How much of the corpus is repeated, and what must be known before any finding."""

from ...inputs.corpus.documents import WARNING
from ...query.repeats import census
from ...report.blocks import Listing, Section
from ...report.facts import Facts
from ...store import description
from ...wording import percent, shortened
from ..summary import SUMMARY

ONE_INPUT = "has only one distinct input"
ONE_PAIR = ONE_INPUT.replace("input", "pair input")
# With fewer units than this, a percentile bootstrap covers clearly less than it says.
_FEW = 20


def warnings(facts: Facts) -> list[str]:
    found, lines = census(facts.run), description.warnings(facts.run)
    if found.many:
        lines.append(str(found))
    holders = (one for one in facts.results.values() if SUMMARY.name in one.tables)
    older = [one.name for one in holders if one.version.startswith("1.0.") and "skipped" not in one.name]
    if found.repeated_sentences and older:
        lines.append(
            f"{WARNING} Release 1.0 computed these results, and took repeats for independent: "
            f"{', '.join(older)}. Their intervals, tests and segment null may claim too much until the "
            "commands that made them (`bertspace analyze RUN`, `bertspace similarity RUN`) are given again."
        )
    return lines


def few_inputs(facts: Facts) -> list[str]:
    """With one there is no interval, and each experiment says so itself."""
    found = census(facts.run)
    for count, kind in ((found.units, "inputs"), (found.pair_units, "pair inputs")):
        if 1 < count < _FEW:
            return [
                f"{WARNING} The corpus has only {count} distinct {kind}. Intervals that resample so few are "
                "too narrow, so the figures describe this text and no other."
            ]
    return []


def section(facts: Facts) -> Section:
    if not (found := census(facts.run)).repeated_sentences:
        return Section("Repeats")
    rows = facts.rows(
        "WITH most AS (FROM repeats WHERE tokens_back = 0 ORDER BY copies DESC, token_start LIMIT 5) "
        "SELECT text, copies FROM most JOIN sentences USING (sentence_id) ORDER BY copies DESC, token_start"
    )
    commonest = [(shortened("", row["text"], 200)[1], row["copies"]) for row in rows]
    return Section(
        "Repeats",
        question="Does the corpus repeat itself?",
        answer=f"{percent(found.repeated_tokens / found.tokens)} of the text is in sentences that came "
        "before. They weigh in the averages, but do not make any figure seem more certain.",
        method="Copies of a sentence were resampled together, and counted once in tests.",
        blocks=[
            str(found).removeprefix(WARNING).strip(),
            "All copies of a sentence are resampled together, with the input in which it first occurs. "
            "Tests count them once, and the segment null swaps their labels together.",
            Listing("The most frequent. The table `repeats` has all.", ("Sentence", "Copies"), commonest),
        ],
    )
