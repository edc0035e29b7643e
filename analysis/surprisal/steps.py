"""The one result of `surprisal`, and the rows of --words that are written from it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...encoder.architecture import DECODER, ENCODER, has_causal_head, has_masked_head
from ...errors import ModelError
from ...pipeline.model import run_model, run_tokenizer
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import StoredRun
from ..contract import Step
from . import SurprisalOptions
from .rows import file_writer
from .words import write_words


def steps(run: StoredRun, options: SurprisalOptions) -> Iterator[Step]:
    write_rows = file_writer(run, options) if options.words else None
    settings = {"corrected": run.model_kind == DECODER and not options.no_correction}
    # `refresh` must not write the user's file again.
    again = replace(options, words=None, out=None, word_columns=None, encoding=None)
    yield Step("surprisal", "surprisal", settings, partial(_compute, run, options), asked=again)
    if write_rows:
        write_rows()


def _compute(run: StoredRun, options: SurprisalOptions, draft: Draft) -> Iterator[Part]:
    from .pieces import decoder_terms, masked_terms  # which imports PyTorch

    model = run.provenance["model"]
    has_head = {DECODER: has_causal_head, ENCODER: has_masked_head}.get(run.model_kind)
    if not has_head or not has_head(model["model_type"]):
        raise ModelError(
            f"{model['name']} ({model['model_type']}) has no head that predicts a word in its place, so it "
            "gives no surprisal. Embed with a decoder such as openai-community/gpt2, or a masked model."
        )
    source = run_model(run, options.model, options.revision)
    tokenizer = run_tokenizer(run)
    if run.model_kind == DECODER:
        terms = decoder_terms(draft, run, source, tokenizer, corrected=not options.no_correction)
    else:
        terms = masked_terms(run, source, tokenizer)
    return write_words(draft, run, terms, tokenizer.pretrained.unk_token_id)
