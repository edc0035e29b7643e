"""The choices that shape a store. Importing this is cheap, so they can be checked before anything starts."""

from dataclasses import dataclass

from ..inputs.corpus.documents import ReadOptions
from ..inputs.errors import InputError

DEFAULT_MODEL = "google-bert/bert-base-uncased"
SHARD_ROWS = 8192
_CHOICES = {
    "dtype": ("float16", "float32"),
    "inputs": ("pairs", "single"),
    "precision": ("auto", "float32", "float16", "bfloat16"),
}


@dataclass(frozen=True)
class EmbedOptions:
    model: str = DEFAULT_MODEL
    layers: str = "last"
    dtype: str = "float16"
    inputs: str = "pairs"
    limit: int | None = None
    only_words: tuple[str, ...] = ()
    precision: str = "auto"
    shard_rows: int = SHARD_ROWS
    reading: ReadOptions = ReadOptions()

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"--{name} {getattr(self, name)}: choose from {', '.join(choices)}.")
        if self.limit is not None and self.limit < 1:
            raise InputError(f"--limit {self.limit}: it must be at least 1.")
        if not 1 <= self.shard_rows <= 1 << 17:
            raise InputError(f"--shard-rows {self.shard_rows}: choose from 1 to {1 << 17}.")
