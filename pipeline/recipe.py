"""What a store is made from, and how that differs from what an existing one was made from."""

import shlex
from dataclasses import asdict, dataclass
from importlib.metadata import version
from platform import python_version
from typing import Any

from ..compute.progress import note
from ..encoder.pieces import Tokenizer, load_tokenizer
from ..encoder.source import ModelSource, choose_layers, find_model
from ..inputs.corpus.documents import ReadOptions
from ..inputs.corpus.sources import Corpus
from ..inputs.errors import InputError
from ..inputs.options import flag
from ..inputs.text.unicode import clean
from ..inputs.text.word_list import read_word_list
from ..store.header import Header, digest
from ..store.mapp import PROBE_CORPUS
from ..store.results import now
from .options import EmbedOptions

_PLAN_SETTINGS = ("corpus", "tokenizer", "max_length", "inputs", "limit", "only_words", "shard_rows")
_LIBRARIES = ("bertspace", "torch", "transformers", "tokenizers", "numpy", "nltk")


@dataclass(frozen=True)
class Recipe:
    corpus: Corpus
    options: EmbedOptions
    source: ModelSource
    tokenizer: Tokenizer
    layers: tuple[int, ...]
    only_words: tuple[str, ...]

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides the store's content. Paths, devices and batch sizes do not."""
        options = self.options
        return {
            "corpus": self.corpus.fingerprint,
            "weights": self.source.weights,
            "tokenizer": self.tokenizer.fingerprint,
            "max_length": self.source.max_length,
            "inputs": options.inputs,
            "limit": options.limit,
            "only_words": sorted(self.only_words) or None,
            "layers": list(self.layers),
            "dtype": options.dtype,
            "precision": options.precision,
            "shard_rows": options.shard_rows,
        }

    def header(self) -> Header:
        """The header, before any token is counted."""
        settings = self.settings
        plan = digest({name: settings[name] for name in _PLAN_SETTINGS})
        return Header(
            tokens=0,
            dim=self.source.dim,
            layers=self.layers,
            dtype=self.options.dtype,
            shard_rows=self.options.shard_rows,
            vocabulary=self.tokenizer.size,
            fingerprints={"corpus": settings["corpus"], "plan": plan, "vectors": digest(settings)},
            settings=settings,
            provenance={
                "corpus": list(self.corpus.names),
                "reading": self._reading,
                "model": self.source.provenance,
                "lowercases": self.tokenizer.lowercases,
                "command": self._command(),
                "created": now(),
                "versions": {"python": python_version()} | {name: version(name) for name in _LIBRARIES},
            },
        )

    def differences(self, settings: dict[str, Any], provenance: dict[str, Any]) -> list[str]:
        """In words, each setting in which an existing run differs."""
        ours, found = self.settings, []
        differing = [name for name, value in ours.items() if settings.get(name) != value]
        if "corpus" in differing:
            was = ", ".join(provenance.get("corpus", ["another"]))
            reading = provenance.get("reading", {})
            flags = [flag(name) for name, value in self._reading.items() if reading.get(name, value) != value]
            cause = f"; {', '.join(flags)} differs" if flags else ""
            found.append(
                f"the corpus (the run has {was}; this is {', '.join(self.corpus.names)}, "
                f"with other sentences{cause})"
            )
        if "weights" in differing:
            was = provenance.get("model", {}).get("name", "another")
            found.append(f"--model (the run has {was}; this is {self.source.name}, with other weights)")
        elif {"tokenizer", "max_length"} & set(differing):
            found.append("the model's tokenizer")
        for name in differing:
            if name not in ("corpus", "weights", "tokenizer", "max_length"):
                found.append(
                    f"{flag(name)} (the run has {_shown(settings.get(name))}; this is {_shown(ours[name])})"
                )
        return found

    @property
    def _reading(self) -> dict[str, Any]:
        return asdict(self.options.part(ReadOptions))

    def _command(self) -> str:
        """The command, with files by their bare names: a store holds no path. Texts from Python have none."""
        if self.options.texts is not None:
            return ""
        if self.corpus.names == (PROBE_CORPUS,):
            return shlex.join(["bertspace", "mapp", "PROBES", "--model", self.source.name])
        options, usual = self.options, EmbedOptions()
        names = ("layers", "dtype", "inputs", "limit", "precision", "shard_rows", *self._reading)
        changed = {
            name: getattr(options, name) for name in names if getattr(options, name) != getattr(usual, name)
        }
        changed |= {"layers": _layers(options)} if "layers" in changed else {}
        changed |= {"only_words": "FILE"} if self.only_words else {}
        flags = [str(part) for name, value in changed.items() for part in (flag(name), value)]
        return shlex.join(["bertspace", "embed", *self.corpus.names, "--model", self.source.name, *flags])


def make_recipe(corpus: Corpus, options: EmbedOptions) -> Recipe:
    """Find the model, and refuse one that cannot do what is asked."""
    words = _only_words(options.only_words)
    source = find_model(str(options.model), note=note)
    layers = choose_layers(_layers(options), source)
    return Recipe(corpus, options, source, load_tokenizer(source), layers, words)


def _only_words(given: Any) -> tuple[str, ...]:
    if not isinstance(given, tuple):
        return read_word_list(given) if given else ()
    if not (words := tuple(dict.fromkeys(filter(None, map(clean, given))))):
        raise InputError("only_words: the list has no words.")
    return words


def _layers(options: EmbedOptions) -> str:
    return ",".join(map(str, options.layers)) if isinstance(options.layers, tuple) else str(options.layers)


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value[:25])) + (",..." if len(value) > 25 else "")
    return "none" if value is None else str(value)
