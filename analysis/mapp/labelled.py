"""The query that picks probes from a word's labelled occurrences."""

from collections.abc import Sequence

from ...errors import InputError
from ...store.run import StoredRun
from ..occurrences import run_key

_WORDS = "SELECT DISTINCT word FROM labels ORDER BY word"
# The masked word is the nearest one of four letters or more that is one piece, and the next before the last.
# Given labels come first, and then the surer half of the model's. Short inputs are the quickest to fit.
_PROBES = """
    WITH foci AS (
        SELECT token_id, labels.word, label, source, sentence_id, word_id, input_id,
            inputs.token_count AS pieces,
            coalesce(confidence >= median(confidence) OVER (PARTITION BY labels.word, label), true) AS sure
        FROM labels JOIN tokens USING (token_id) JOIN inputs USING (input_id) WHERE labels.word IN ({words})
    ),
    masked AS (
        SELECT foci.*, cue.token_start AS mask_token_id
        FROM foci JOIN words cue USING (sentence_id) JOIN inputs USING (input_id)
        WHERE cue.token_count = 1 AND abs(cue.word_id - foci.word_id) BETWEEN 1 AND 3
            AND cue.token_start - inputs.token_start BETWEEN 0 AND pieces - 1 AND cue.token_start <> token_id
            AND regexp_full_match(cue.word, '[\\pL\\pM]{{4,}}|\\p{{Han}}+')
            AND match_key(cue.word) <> match_key(foci.word)
        QUALIFY row_number() OVER (PARTITION BY token_id ORDER BY abs(cue.word_id - foci.word_id - 0.1)) = 1
    )
    SELECT token_id, mask_token_id, label AS sense FROM masked
    QUALIFY {count} >= row_number() OVER (
        PARTITION BY word, label ORDER BY source, NOT sure, pieces, token_id
    )
    ORDER BY word, label, token_id
"""
_SOURCES = """
    SELECT count(*) AS probes, count(*) FILTER (source = 'spread') AS spread
    FROM labels SEMI JOIN ({}) USING (token_id)
"""


def labelled_query(run: StoredRun, words: Sequence[str], count: int) -> tuple[str, str]:
    """With a note on whose labels they are."""
    known = {run_key(run, row["word"]): row["word"] for row in run.database.rows(_WORDS)}
    if absent := [one for one in words if run_key(run, one) not in known]:
        raise InputError(
            f"--labelled {absent[0]}: the run has no labels for it. `bertspace label RUN FILE` gives them. "
            f"It has some for: {', '.join(list(known.values())[:20]) or 'no word'}."
        )
    listed = ", ".join("'" + known[run_key(run, one)].replace("'", "''") + "'" for one in words)
    query = _PROBES.format(words=listed, count=count)
    [found] = run.database.rows(_SOURCES.format(query))
    if not found["probes"]:
        raise InputError(
            "--labelled: no labelled occurrence has a word near it to mask. Pick some with --query."
        )
    return (
        query,
        f"Of the {found['probes']} probes, {found['spread']} have a sense that the model spread to them.",
    )
