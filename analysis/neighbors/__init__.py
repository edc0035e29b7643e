"""Nearest neighbours: a question that is answered at once, and stores no result."""

from dataclasses import dataclass
from typing import Annotated

from ...compute.options import ComputeOptions
from ...errors import InputError
from ...options import Option
from ...query.options import WordOptions

# Another word needs so many uses in a group to be a neighbour, and about so many at most are averaged.
LEAST_USES, AVERAGED_USES = 5, 30


@dataclass(frozen=True, kw_only=True)
class NeighborOptions(WordOptions, ComputeOptions):
    """List the words nearest to a word, also in each group, or the tokens nearest to one use."""

    word: Annotated[str | None, Option("One word, in place of `words`.", in_command=False)] = None
    token: Annotated[
        int | None, Option("Search from this token_id, or from the word that holds it.", "ID")
    ] = None
    top: Annotated[int, Option("How many to list.", least=1)] = 10
    min_count: Annotated[int, Option("Uses that another word needs to be listed.", least=1)] = LEAST_USES
    sample: Annotated[
        int, Option("Of another word with more uses, about so many are drawn and averaged.", least=10)
    ] = AVERAGED_USES

    def __post_init__(self) -> None:
        if self.words is None:
            object.__setattr__(self, "words", ())
        super().__post_init__()
        if self.word is not None:
            object.__setattr__(self, "words", tuple(dict.fromkeys([self.word, *self.words])))
        if not self.words and self.token is None:
            raise InputError("neighbors needs a WORD, or --token.")
        if self.token is not None and (self.where or self.by or self.bins):
            raise InputError("--token searches all tokens, and so takes no --where, --by or --bins.")
