"""A probe as the model sees it: the whole input that gives the target, and the same with a word masked."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

from ...encoder.batch import Cloze
from ...encoder.tokenizer import Tokenizer
from ...errors import InputError, ModelError
from ...inputs.probes.probe import Probe, Span
from ...store.header import digest


@dataclass(frozen=True)
class Site:
    """`position` is the focus's place in `whole`. Masking a long word before it moves it in `cloze`."""

    whole: tuple[int, ...]
    position: int
    cloze: Cloze
    focus_pieces: int

    @property
    def identity(self) -> str:
        return digest(astuple(self))


def word_of(tokenizer: Tokenizer, type_id: int) -> str:
    """A piece as text, without the mark that some vocabularies put for a space before it."""
    # A model's output layer can be wider than its vocabulary.
    piece = tokenizer.backend.id_to_token(type_id) or f"<{type_id}>"
    text = tokenizer.backend.decode([type_id], skip_special_tokens=False).strip()
    return str(text if text.isprintable() and len(text.split()) == 1 and "\ufffd" not in text else piece)


def site_of(probe: Probe, tokenizer: Tokenizer, max_length: int) -> Site:
    """The sentence as an input of its own."""
    [pieces] = tokenizer.split([probe.sentence])
    before, after = tokenizer.first.before, tokenizer.first.after
    ids = (*before, *pieces.ids, *after)
    if len(ids) > max_length:
        raise InputError(
            f"{probe.place}: the sentence has {len(ids)} pieces, and the model takes {max_length}."
        )
    spans = [*[None] * len(before), *zip(pieces.starts, pieces.ends, strict=True), *[None] * len(after)]
    return site_in(probe, tokenizer, ids, (0,) * len(ids), spans)


def site_in(
    probe: Probe,
    tokenizer: Tokenizer,
    ids: Sequence[int],
    segments: Sequence[int],
    spans: Sequence[Span | None],
) -> Site:
    """`spans` has the characters of each piece of the probe's sentence, and None for every other piece."""
    mask_id = tokenizer.pretrained.mask_token_id
    if mask_id is None:
        raise ModelError("the model's tokenizer has no mask token")
    focus, masked = (_pieces(probe, spans, word) for word in (probe.focus_span, probe.mask_span))
    first, stop = masked[0], masked[-1] + 1
    # Some vocabularies give the space before a word a piece of its own.
    first -= first > 0 and spans[first - 1] == (probe.mask_span[0],) * 2
    cloze = Cloze(
        (*ids[:first], mask_id, *ids[stop:]),
        (*segments[: first + 1], *segments[stop:]),
        focus=focus[0] - (stop - first - 1) * (first < focus[0]),
        mask=first,
    )
    return Site(tuple(ids), focus[0], cloze, len(focus))


def _pieces(probe: Probe, spans: Sequence[Span | None], word: Span) -> list[int]:
    found = {
        at: span for at, span in enumerate(spans) if span and max(span[0], word[0]) < min(span[1], word[1])
    }
    text = probe.sentence[slice(*word)]
    if not found:
        raise InputError(f"{probe.place}: this model's tokenizer gives no piece for {text!r}.")
    start, end = min(found.values())[0], max(found.values())[1]
    if start < word[0] or end > word[1]:
        raise InputError(
            f"{probe.place}: this model's tokenizer joins {text!r} to its neighbour, in "
            f"{probe.sentence[start:end]!r}. Name the whole of that."
        )
    return list(found)
