"""Reads what a model's configuration says of it: its size, its longest input, and whether it reads text."""

from pathlib import Path
from typing import Any

from ..errors import ModelError

ENCODER, DECODER, ENCODER_DECODER = "encoder", "decoder", "encoder-decoder"
# For a model that states no limit.
LONGEST = 1 << 17
# The names that configurations have for the most pieces in an input.
_LIMITS = ("max_position_embeddings", "n_positions", "max_seq_len", "max_encoder_position_embeddings")
# These number their positions from pad_token_id + 1, so that many position rows are out of reach.
_OFFSET_POSITIONS = frozenset(
    [
        "camembert",
        "data2vec-text",
        "esm",
        "ibert",
        "layoutlmv3",
        "lilt",
        "longformer",
        "luke",
        "markuplm",
        "mpnet",
        "prophetnet",
        "roberta",
        "roberta-prelayernorm",
        "xlm-roberta",
        "xlm-roberta-xl",
        "xmod",
    ]
)


def read_config(name: str, folder: Path | str) -> Any:
    from transformers import AutoConfig

    try:
        return AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # the checks of a configuration's fields have errors of their own
        cause = str(error).strip().partition("\n")[0]
        if "trust_remote_code" in str(error):
            cause = "the model comes with code of its own, which bertspace never runs."
        raise ModelError(f"{name}: config.json cannot be used: {cause}") from None


def read_shape(name: str, folder: Path) -> dict[str, Any]:
    """Return the fields of a `ModelSource` that config.json gives. What is no text model is refused.

    A configuration does not tell an encoder from a decoder, so both are an ENCODER until `nature` tries them.
    """
    from transformers.models.auto.modeling_auto import MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES

    whole = read_config(name, folder)
    two_parts = whole.model_type in MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
    # T5Gemma has a configuration for each of its parts.
    config = getattr(whole, "encoder", whole) if two_parts else whole
    sized = all(getattr(config, key, None) for key in ("num_hidden_layers", "hidden_size"))
    if not sized or not (two_parts or _reads_text_alone(config)):
        raise ModelError(
            f"{name} ({whole.model_type}) is unsuitable: it is not a model of text alone, in word pieces. "
            "Use one like BERT, GPT-2 or T5."
        )
    first_position = (config.pad_token_id or 0) + 1 if config.model_type in _OFFSET_POSITIONS else 0
    limits = (getattr(config, key, None) or 0 for key in _LIMITS)
    places = layer_places(config)
    return {
        "kind": ENCODER_DECODER if two_parts else ENCODER,
        "model_type": whole.model_type,
        "depth": len(places) - 1 if places else config.num_hidden_layers,
        "dim": config.hidden_size,
        "max_length": next((limit for limit in limits if limit > 0), LONGEST) - first_position,
        "first_position": first_position,
        "has_segments": (getattr(config, "type_vocab_size", None) or 0) > 1,
    }


def layer_places(config: Any) -> list[int] | None:
    """Return which of transformers' hidden states are layers, or None if all are.

    Funnel pools neighbouring pieces, so only its first block and its decoder have a vector for each.
    """
    if config.model_type != "funnel":
        return None
    return [*range(config.block_sizes[0] + 1), *range(-config.num_decoder_layers - 1, 0)]


def shortest_input(config: Any) -> int:
    """Return the fewest pieces that a model runs on. Funnel halves an input between its blocks."""
    return int(2 ** (len(config.block_sizes) - 1)) + 1 if config.model_type == "funnel" else 1


def has_masked_head(model_type: str) -> bool:
    """Whether transformers has a masked language model of this architecture."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    return model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES


def has_causal_head(model_type: str) -> bool:
    """Whether transformers has a model of this architecture that predicts the next piece."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

    return model_type in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES


def _reads_text_alone(config: Any) -> bool:
    """Whether a model has a head that predicts words, or else takes piece ids and has no other parts."""
    from transformers.models.auto import modeling_auto as heads

    if getattr(config, "is_encoder_decoder", False):  # of sound or pictures
        return False
    if has_masked_head(config.model_type) or has_causal_head(config.model_type):
        return True
    if config.sub_configs or not hasattr(config, "vocab_size") or type(config) not in heads.MODEL_MAPPING:
        return False
    return getattr(heads.MODEL_MAPPING[type(config)], "main_input_name", None) == "input_ids"
