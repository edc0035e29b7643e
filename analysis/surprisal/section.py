"""The report's section on surprisal: how large it is, in what context, and which words have the most."""

from math import exp

from ...encoder.architecture import DECODER
from ...report.blocks import Chart, Line, Listing, Section
from ...report.charts import new_chart
from ...report.facts import Facts, column
from ...report.papers import KAUF, PIMENTEL
from ...store.run import StoredRun
from ...wording import counted

# With more pieces than this to a word, the text is likely to be written without spaces.
_USUAL_PIECES = 8
_FIGURES = """SELECT count(surprisal) AS words, avg(surprisal) AS mean, avg(token_count) AS pieces,
    count(*) FILTER (surprisal <> uncorrected) AS corrected FROM surprisal"""
_COUNTS = """SELECT least(floor(surprisal), 30) AS nats, count(*) AS words FROM surprisal
    WHERE surprisal IS NOT NULL GROUP BY ALL ORDER BY nats"""
_HIGHEST = """SELECT word, surprisal, text, char_start FROM (
        FROM surprisal WHERE surprisal IS NOT NULL ORDER BY surprisal DESC, token_id LIMIT 10
    ) JOIN (SELECT token_id, char_start FROM tokens) USING (token_id) JOIN sentences USING (sentence_id)
    ORDER BY surprisal DESC, token_id"""


def sections(facts: Facts) -> list[Section]:
    if not facts.results_of("surprisal"):
        return []
    figures = facts.rows(_FIGURES)[0]
    if not figures["words"]:
        return [Section("Surprisal", ["No word has a surprisal."])]
    is_decoder = facts.run.model_kind == DECODER
    answer = f"The mean surprisal of {counted(figures['words'], 'word')} is {figures['mean']:.2f} nats."
    method = f"Each word was predicted from {_context(facts.run)}."
    papers = []
    if not is_decoder:
        method += f" Each piece was masked with the later pieces of its word {KAUF.aside}."
        papers = [KAUF]
    elif figures["corrected"]:
        method += f" Its surprisal is corrected to include the chance that it ends there {PIMENTEL.aside}."
        papers = [PIMENTEL]
    findings = [answer, method]
    if not is_decoder:
        findings.append(
            "A masked model sees what follows a word, as a reader does not. For reading times, use a decoder "
            "such as GPT-2."
        )
    elif not facts.run.by_document:
        findings.append(
            "For running text, embed with `--inputs document`, which gives the model far more context."
        )
    if figures["pieces"] > _USUAL_PIECES:
        findings.append(
            f"What stands between spaces is {figures['pieces']:.0f} pieces long on average, and so hardly "
            "a word. The table surprisal_pieces has each piece's value."
        )
    return [
        Section(
            "Surprisal",
            findings,
            [_histogram(facts), _highest(facts)],
            question="How unexpected is each word to the model?",
            answer=f"{answer} That is as if the model gave each one chance in {exp(figures['mean']):,.0f}.",
            papers=papers,
            method=method,
        )
    ]


def _context(run: StoredRun) -> str:
    """Say what the model saw of a word's surroundings."""
    is_decoder = run.model_kind == DECODER
    side = "what precedes it" if is_decoder else "what stands on both sides of it"
    counts, length = run.provenance["counts"], run.header.settings["max_length"]
    if run.by_document:
        return f"{side} in its document, within a window of {length:,} tokens"
    if not counts["pairs"]:
        context = f"{side} in its own sentence"
    elif is_decoder:
        context = f"{side} in its own sentence and, in the second sentence of a pair, from the first"
    else:
        context = f"{side} in its own sentence and in the one that this is paired with, if any"
    return context + (f" (in a longer sentence, a window of {length:,} tokens)" if counts["windows"] else "")


def _histogram(facts: Facts) -> Chart:
    rows = facts.rows(_COUNTS)
    figure, axes = new_chart("surprisal (nats)", "words")
    axes.bar(column(rows, "nats"), column(rows, "words"), width=1, align="edge")
    return Chart("surprisal", "Words by their surprisal. Those above 30 nats are counted as 30.", figure)


def _highest(facts: Facts) -> Listing:
    rows = []
    for row in facts.rows(_HIGHEST):
        text, word = row["text"], row["word"]
        start = text.index(word, text.rfind(" ", 0, row["char_start"]) + 1)
        rows.append([row["surprisal"], Line.of(text[:start], word, text[start + len(word) :])])
    return Listing("The least expected words.", ("Surprisal (nats)", "In its sentence"), rows)
