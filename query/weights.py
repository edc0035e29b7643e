"""How many of the corpus's uses each use of a sample stands for.

`--per` draws as many uses from a small group as from a large one. A figure that pools those groups, or
divides the uses in another way, is the corpus's only if each use counts by this weight.
"""

from dataclasses import dataclass

import numpy as np

from ..sql.corpus_size import is_sample
from ..sql.listed_uses import lines_by_key
from ..store.run import StoredRun
from ..store.schema import SENTENCES
from .columns import Columns
from .numerics import Floats, numbered, ratio
from .occurrences import Occurrences
from .rates import corpus_uses, corpus_words
from .request import request_for, word_key

WEIGHT = "sample_weight"

_ONE_GROUP = "word.document_id IS NOT NULL"
_DRAWN = "SELECT word, sentence_id, token_id FROM sampled_uses ORDER BY token_id"
_ORDINARY = """
    SELECT sentence_id, count(*) AS size FROM words SEMI JOIN ordinary_sentences USING (sentence_id)
    GROUP BY sentence_id
"""


@dataclass(frozen=True)
class Weights:
    """The weights of the drawn uses, by their listed word and first piece, and of other words by sentence.

    The piece alone would not do, since `well` and `well-worn` can begin at the same one. `line_of` has the
    listed word for each form's key.
    """

    line_of: dict[str, str]
    of_drawn: dict[tuple[str, int], float]
    of_sentences: Floats

    def of(self, uses: Occurrences) -> Floats:
        weights: Floats = self.of_sentences[uses["sentence_id"]]
        spellings = uses["spelling"].tolist()
        lines = {spelling: self.line_of.get(word_key(uses.run, spelling)) for spelling in set(spellings)}
        for at, (spelling, token_id) in enumerate(zip(spellings, uses["token_id"].tolist(), strict=True)):
            if line := lines[spelling]:
                weights[at] = self.of_drawn.get((line, token_id), weights[at])
        return weights


def sample_weights(run: StoredRun) -> Weights | None:
    """Divide the corpus's counts by the sample's, in each group of `--per`. None if the run is no sample."""
    if not is_sample(run):
        return None
    settings = run.header.settings
    pieces = Occurrences(request_for(run, unit="pieces", date_format=settings["date_format"]))
    groups = pieces.groupby(_drawn_by(pieces.request.columns, settings["per"]), settings["bins"])
    sentence_ids, values = pieces.select("word.sentence_id", groups.grouping.sql, distinct=True).columns
    group_of = np.zeros(run.provenance["counts"]["sentences"], np.int64)
    group_of[sentence_ids.to_numpy()] = groups.codes_of_values(values)

    ordinary = run.database.columns(_ORDINARY)
    sizes = np.bincount(group_of[ordinary["sentence_id"]], ordinary["size"], minlength=len(groups))
    of_groups = ratio(np.array(corpus_words(groups), np.float64), sizes)

    drawn = run.database.columns(_DRAWN)
    words, word_numbers = np.unique(drawn["word"], return_inverse=True)
    in_corpus = corpus_uses(groups, words)
    counts = np.array([in_corpus[word] for word in words], np.float64).reshape(len(words), len(groups))
    codes = group_of[drawn["sentence_id"]]
    cells = numbered(word_numbers, codes)
    weights = counts[word_numbers, codes] / np.bincount(cells)[cells]
    places = zip(drawn["word"].tolist(), drawn["token_id"].tolist(), strict=True)
    return Weights(lines_by_key(run), dict(zip(places, weights.tolist(), strict=True)), of_groups[group_of])


def _drawn_by(columns: Columns, per: str | None) -> str:
    """Return the `--by` that gives the groups of `--per`. An attribute's bare name may be a column's too."""
    if per is None:
        return _ONE_GROUP
    field = None if per.lower() == "document" else columns.field(per)
    return field.stored_sql if field and field.table is SENTENCES else per


def weighted(uses: Occurrences, weights: Weights | None) -> Occurrences:
    """Give the uses of a sample the column `WEIGHT`. Those of another run all count alike, and get none."""
    return uses if weights is None else uses.with_columns(**{WEIGHT: weights.of(uses)})


def weights_in(uses: Occurrences) -> Floats:
    """Return the weights of uses that have been through `weighted`."""
    return uses[WEIGHT] if WEIGHT in uses.table.column_names else np.ones(len(uses))
