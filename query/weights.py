"""How many of the corpus's uses each use of a sample stands for.

`--per` draws as many uses from a small group as from a large one. A figure that pools those groups, or
divides the uses in another way, is the corpus's only if each use counts by this weight.
"""

from dataclasses import dataclass

import numpy as np

from ..sql.corpus_size import is_sample
from ..store.run import StoredRun
from .numerics import Floats, Integers, numbered, ratio
from .occurrences import Occurrences
from .rates import corpus_uses, corpus_words
from .request import request_for

WEIGHT = "sample_weight"

_ONE_GROUP = "word.document_id IS NOT NULL"
_DRAWN = "SELECT word, sentence_id, token_id FROM sampled_uses ORDER BY token_id"
_ORDINARY = """
    SELECT sentence_id, count(*) AS size FROM words SEMI JOIN ordinary_sentences USING (sentence_id)
    GROUP BY sentence_id
"""


@dataclass(frozen=True)
class Weights:
    """The weights of the drawn uses, whose `token_ids` ascend, and of other words by their sentence."""

    token_ids: Integers
    of_drawn: Floats
    of_sentences: Floats

    def of(self, uses: Occurrences) -> Floats:
        weights: Floats = self.of_sentences[uses["sentence_id"]]
        is_drawn = np.isin(uses["token_id"], self.token_ids)
        weights[is_drawn] = self.of_drawn[np.searchsorted(self.token_ids, uses["token_id"][is_drawn])]
        return weights


def sample_weights(run: StoredRun) -> Weights | None:
    """Divide the corpus's counts by the sample's, in each group of `--per`. None if the run is no sample."""
    if not is_sample(run):
        return None
    settings = run.header.settings
    pieces = Occurrences(request_for(run, unit="pieces", date_format=settings["date_format"]))
    groups = pieces.groupby(settings["per"] or _ONE_GROUP, settings["bins"])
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
    return Weights(
        drawn["token_id"], counts[word_numbers, codes] / np.bincount(cells)[cells], of_groups[group_of]
    )


def weighted(uses: Occurrences, weights: Weights | None) -> Occurrences:
    """Give the uses of a sample the column `WEIGHT`. Those of another run all count alike, and get none."""
    return uses if weights is None else uses.with_columns(**{WEIGHT: weights.of(uses)})


def weights_in(uses: Occurrences) -> Floats:
    """Return the weights of uses that have been through `weighted`."""
    return uses[WEIGHT] if WEIGHT in uses.table.column_names else np.ones(len(uses))
