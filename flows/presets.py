"""What `run` is to do: its defaults, a preset over those, and the user's options over both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..analysis.options import REENCODE, check_reencode
from ..analysis.similarity.request import TRAIN, read_request
from ..inputs.benchmarks.sense_counts import check_sense_counts
from ..inputs.benchmarks.similarity_sets import PUBLIC_SETS, read_sentence_pairs, read_word_pairs
from ..inputs.errors import InputError
from ..pipeline.options import DEFAULT_MODEL

WORDNET = "wordnet"


@dataclass(frozen=True)
class Choices:
    corpus: Sequence[str] = ("sample",)
    model: str = DEFAULT_MODEL
    sense_counts: str | None = None
    reencode: int = REENCODE
    words: Sequence[str] = ()
    sentences: Sequence[str] = ()
    word2vec: str | None = None
    sentence_encoder: Sequence[str] = ()

    def check_files(self) -> None:
        """Refuse what the user got wrong. Public data may yet prove out of reach, which is no error."""
        check_reencode(self.reencode)
        if self.sentence_encoder and not self.sentences:
            raise InputError("--sentence-encoder needs a benchmark to score: add --sentences.")
        own = self._without(self._public())
        own._read()
        if own.sense_counts:
            check_sense_counts(own.sense_counts)

    def obtainable(self) -> tuple["Choices", dict[str, str]]:
        """These choices less the public data that cannot be had, and the reason for each such name."""
        absent = {}
        for name in self._public():
            try:
                if name == WORDNET:
                    check_sense_counts(name)
                else:
                    (read_word_pairs if name in self.words else read_sentence_pairs)(name, _silent)
            except InputError as error:
                what = "The polysemy model" if name == WORDNET else f"The benchmark {name}"
                absent[name] = f"{what} was skipped. {error}"
        left = self._without(list(absent))
        left._read()  # a file may have a public set's name
        return left, absent

    def _public(self) -> list[str]:
        sets = [
            name
            for name, public in PUBLIC_SETS.items()
            if name in (self.words if public.unit == "word" else self.sentences)
        ]
        return sets + [WORDNET] * (self.sense_counts == WORDNET)

    def _without(self, names: list[str]) -> "Choices":
        sentences = [one for one in self.sentences if one not in names]
        return replace(
            self,
            sense_counts=None if self.sense_counts in names else self.sense_counts,
            words=[one for one in self.words if one not in names],
            sentences=sentences,
            sentence_encoder=self.sentence_encoder if sentences else (),
        )

    def _read(self) -> None:
        read_request(_silent, self.words, self.sentences, self.word2vec)


# The last layer and sentences in pairs, as in the paper, are `embed`'s defaults.
PRESETS = {
    "mickus2020": Choices(
        corpus=("gutenberg",),
        model="google-bert/bert-large-uncased",
        sense_counts=WORDNET,
        reencode=128,
        words=("men",),
        sentences=("sts", "sick"),
        word2vec=TRAIN,
    )
}


def choose(preset: str | None, **given: Any) -> Choices:
    """An option that is None was not given."""
    chosen = {name: value for name, value in given.items() if value is not None}
    return replace(PRESETS[preset] if preset else Choices(), **chosen)


def _silent(message: str) -> None:
    """The flow that uses a file reads it again, and gives its notes then."""
