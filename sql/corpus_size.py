"""What a run knows of its whole corpus, of which `--only-words` encodes only some sentences."""

from ..inputs.text.matching import match_key
from ..store.description import how_drawn
from ..store.layout import Store
from ..store.run import StoredRun

_UNCOUNTED = "SELECT count(*) AS sentences FROM sentences ANTI JOIN sentence_sizes USING (sentence_id)"


def listed_words(run: StoredRun) -> tuple[str, ...]:
    """Return every form in the run's `--only-words`, or nothing if all its sentences were encoded."""
    return tuple(run.header.settings["only_words"] or ())


def word_forms(run: StoredRun) -> dict[str, list[str]]:
    """Return the forms of each line of `--only-words`, under the line's name, which is its first form."""
    return run.header.settings.get("word_forms") or {word: [word] for word in listed_words(run)}


def is_sample(run: Store) -> bool:
    """Whether the run was made with `--per-word`, and so has only a random sample of each word's uses."""
    return bool(run.header.settings.get("per_word"))


def is_counted(run: StoredRun, word: str) -> bool:
    """Whether the run knows how often the whole corpus has this word or phrase, so that it has a rate."""
    key, *listed = (
        match_key(text, fold_case=run.provenance["lowercases"], turkic=run.turkic)
        for text in (word, *listed_words(run))
    )
    if is_sample(run):
        return key in listed
    return not listed or not {key, *key.split()}.isdisjoint(listed)


def unlisted_note(run: StoredRun, word: str) -> str:
    """Say which uses a run has of a word that is not `is_counted`."""
    if is_sample(run):
        rest = "so it has only its uses in the sample of ordinary text, and no count in the corpus"
    else:
        rest = "so the corpus may have more of it"
    return f"{word!r} was not among this run's --only-words, {rest}."


def sample_note(run: StoredRun) -> str:
    """Say what the figures of a sampled run are of."""
    settings = run.header.settings
    text = (
        f"This run is a random sample: {how_drawn(settings)}. Numbers of uses, and first and last "
        "attestations, are the sample's."
    )
    if settings["per"]:
        text += " A small group has more than its share, which only `change`, `senses` and `axis` allow for."
    return text


def knows_its_size(run: StoredRun) -> bool:
    """Whether all the corpus's words were counted. With `--only-words`, 1.0 and 1.1 did not count them."""
    return is_sample(run) or not listed_words(run) or not run.database.once(_UNCOUNTED)[0]["sentences"]


def document_sizes(run: StoredRun) -> str:
    """Return the query for each document's `size` in running words, which is NULL where it is not known."""
    if not listed_words(run):
        return "SELECT document_id, count(*) AS size FROM words JOIN sentences USING (sentence_id) GROUP BY 1"
    if knows_its_size(run):
        return "SELECT document_id, sum(word_count) AS size FROM sentence_sizes GROUP BY 1"
    return "SELECT document_id, NULL::BIGINT AS size FROM documents"
