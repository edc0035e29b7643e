"""Loads any model through transformers, and runs its forward pass over padded batches."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from ..errors import ModelError
from .architecture import ENCODER_DECODER, layer_places, read_config, shortest_input
from .batch import Batch
from .device import computing_on, is_out_of_memory
from .model_files import weight_files
from .placement import Layout, streamed

if TYPE_CHECKING:
    from .source import ModelSource

_DEVICE_ERROR = 1e-3
_CPU = torch.device("cpu")


# The layers that this thread's pass is to keep. A worker's threads share one model.
_kept: ContextVar[dict[int, Tensor | None] | None] = ContextVar("kept", default=None)


def load_model(source: "ModelSource", device: torch.device) -> Any:
    """Load the bare model for a few passes in float32, which read its weights a matrix at a time."""
    return streamed(load_checkpoint(source), source, Layout(device))


def load_checkpoint(source: "ModelSource") -> Any:
    """Load the bare model, or its encoder. Weights that transformers would make up at random are refused."""
    model, absent = load_weights(bare_class(read_config(source.name, source.folder)), source)
    if missing := [key for key in absent if not key.startswith(("pooler.", "decoder."))]:
        raise ModelError(f"{source.name}: the checkpoint lacks {len(missing)} weights, such as {missing[0]}")
    return text_part(model, source)


def empty_checkpoint(source: "ModelSource") -> Any:
    """Build what `load_checkpoint` would load, with its shapes and types and without any values."""
    config = with_settings(read_config(source.name, source.folder), source)
    with quietly(), _reading_weights(source), _matrices_as_stored(source), torch.device("meta"):
        return text_part(untrained(config), source)


def untrained(config: Any) -> Any:
    """Build a bare model in float32 from its configuration alone."""
    loader = bare_class(config)
    build = getattr(loader, "from_config", None) or loader._from_config
    return build(config, dtype=torch.float32).eval()


def bare_class(config: Any) -> Any:
    """Return the class that loads a checkpoint without its head."""
    import transformers

    # DPR's three models name their weights differently, and AutoModel knows only one of them.
    if config.model_type == "dpr" and config.architectures in (["DPRContextEncoder"], ["DPRReader"]):
        return getattr(transformers, config.architectures[0])
    if config.model_type == "t5gemma" and not config.is_encoder_decoder:
        return transformers.T5GemmaEncoderModel
    return transformers.AutoModel


def text_part(model: Any, source: "ModelSource") -> Any:
    """Return the part of a bare model that turns piece ids into a vector for each."""
    if source.kind == ENCODER_DECODER:
        model = model.get_encoder()
    elif source.model_type == "dpr":
        model = next(part for name, part in model.named_modules() if name.endswith("bert_model"))
    model.config.use_cache = False
    return model


def with_settings(config: Any, source: "ModelSource") -> Any:
    """Set in a configuration what transformers leaves to its caller."""
    config.return_dict = True
    if config.model_type == "xmod":
        english = (code for code in config.languages if code.startswith("en_"))
        usual = config.default_language or next(english, config.languages[0])
        config.default_language = source.language or usual
    if config.model_type in ("big_bird", "bigbird_pegasus"):
        # transformers switches to this for good at the first short input, so vectors would depend on order.
        config.attention_type = "original_full"
    return config


def check_devices(checkpoint: Any, source: "ModelSource", layout: Layout) -> None:
    """Refuse GPUs on which a model does not give, in float32, what it gives on the CPU."""
    device = layout.home
    if device.type == "cpu":
        return
    ids = torch.tensor([[checkpoint.config.vocab_size * step // 8 for step in range(1, 8)]])
    with computing_on(_CPU, source.name):
        expected = streamed(checkpoint, source, Layout(_CPU)).base_model(input_ids=ids)[0]
    with computing_on(device, source.name):
        found = streamed(checkpoint, source, layout).base_model(input_ids=ids.to(device))[0].cpu()
    error = float((found - expected).norm() / expected.norm())
    # Damaged weights are not the device's fault, and are reported as such later.
    if expected.isfinite().all() and not error <= _DEVICE_ERROR:
        raise ModelError(
            f"{device} is unusable: its vectors from {source.name} differ from the CPU's by {error:.1e} of "
            "their length. Use --device cpu."
        )


def load_weights(kind: Any, source: "ModelSource") -> tuple[Any, list[str]]:
    """Load a frozen model of an `Auto` kind, for `placement` to run. Also list the weights that it lacks.

    Its matrices have the type that they have in the checkpoint, so transformers maps the file and copies
    nothing. All else is in float32.
    """
    config = with_settings(read_config(source.name, source.folder), source)
    with quietly(), _reading_weights(source), _matrices_as_stored(source):
        model, found = kind.from_pretrained(
            source.folder,
            config=config,
            dtype=torch.float32,
            output_loading_info=True,
            trust_remote_code=False,
        )
    return model.eval().requires_grad_(False), sorted(found["missing_keys"])


@contextmanager
def _reading_weights(source: "ModelSource") -> Iterator[None]:
    try:
        with computing_on(_CPU, source.name):
            yield
    except MemoryError:
        raise
    except Exception as error:  # safetensors, pickle and transformers each have their own
        raise ModelError(f"{source.name}: its weights do not load: {str(error).splitlines()[0]}") from None


@contextmanager
def _matrices_as_stored(source: "ModelSource") -> Iterator[None]:
    """Meanwhile, give the empty matrices that this thread builds the 16-bit type of the checkpoint's.

    transformers loads each weight in the type that it was built with. Its own `dtype` would also round what a
    model computes as it is built, and the parts of a 16-bit checkpoint that are in float32. It renames
    weights, so they are known by their shapes. A shape that is stored in two types stays float32.
    """
    from transformers.modeling_utils import load_state_dict

    types_by_shape: dict[torch.Size, set[torch.dtype]] = defaultdict(set)
    for file in weight_files(Path(source.folder)):
        for stored in load_state_dict(str(file), map_location="meta").values():
            if isinstance(stored, Tensor) and stored.ndim > 1 and stored.is_floating_point():
                types_by_shape[stored.shape].add(stored.dtype)
    all_types = {dtype for types in types_by_shape.values() for dtype in types}
    thread = threading.get_ident()

    def retype(module: nn.Module, name: str, weight: nn.Parameter) -> None:
        if (
            threading.get_ident() == thread
            and weight.is_meta
            and weight.ndim > 1
            and weight.is_floating_point()
        ):
            types = types_by_shape.get(weight.shape, all_types)
            if types in ({torch.float16}, {torch.bfloat16}):
                weight.data = weight.data.to(next(iter(types)))

    with nn.modules.module.register_module_parameter_registration_hook(retype):
        yield


@contextmanager
def quietly() -> Iterator[None]:
    """Silence transformers meanwhile. The user's own calls keep their warnings and progress bars."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


class EarlyExit:
    """Stops a pass at the highest layer that is asked for, and keeps only the layers asked for.

    It takes layer n to be what block n is given. That is not so in every model, so check it before use.
    """

    def __init__(self, model: Any, blocks: nn.ModuleList) -> None:
        self._model, self._depth = model, len(blocks)
        for number, block in enumerate(blocks):
            block.register_forward_pre_hook(partial(_watch, number), with_kwargs=True)

    @classmethod
    def of(cls, model: Any, depth: int) -> "EarlyExit | None":
        lists = (
            module for module in model.modules() if isinstance(module, nn.ModuleList) and len(module) == depth
        )
        return None if (blocks := next(lists, None)) is None else cls(model, blocks)

    def __call__(self, given: dict[str, Tensor], layers: Sequence[int]) -> list[Tensor]:
        kept: dict[int, Tensor | None] = dict.fromkeys(layers)
        token = _kept.set(kept)
        try:
            with suppress(_Reached):
                kept[self._depth] = self._model(**given)[0]
        finally:
            _kept.reset(token)
        return [state for layer in layers if (state := kept[layer]) is not None]


class _Reached(Exception):
    """Ends a pass that has given the last layer wanted."""


def _watch(number: int, block: nn.Module, given: tuple[Any, ...], named: dict[str, Any]) -> None:
    if (kept := _kept.get()) and number in kept:
        kept[number] = given[0] if given else named.get("hidden_states")
        if number == max(kept):
            raise _Reached


class PaddedModel:
    """Pads a batch, runs the model as transformers defines it, and drops the padding again.

    `filler` is the id to pad with, by default the model's own.
    """

    name = "transformers"

    def __init__(
        self,
        model: Any,
        source: "ModelSource",
        dtype: torch.dtype,
        early_exit: EarlyExit | None = None,
        filler: int | None = None,
    ) -> None:
        self._model, self._source, self._dtype, self.early_exit = model, source, dtype, early_exit
        self._filler = max(filler or getattr(model.config, "pad_token_id", None) or 0, 0)

    def __call__(self, batch: Batch, layers: Sequence[int]) -> list[Tensor]:
        states = self._run(batch, partial(self.early_exit or self._of_all, layers=layers))
        if len(states) != len(layers):
            raise self._unsuitable()
        return states

    def output(self, batch: Batch) -> Tensor:
        """Return the model's last vectors, however many layers it has."""
        return self._run(batch, lambda given: [self._model(**given)[0]])[0]

    def _run(self, batch: Batch, states_of: Callable[[dict[str, Tensor]], list[Tensor]]) -> list[Tensor]:
        real = batch.real(shortest_input(self._model.config))

        def padded(values: Tensor, fill: int) -> Tensor:
            return values.new_full(real.shape, fill).masked_scatter_(real, values)

        given = {"input_ids": padded(batch.ids, self._filler), "attention_mask": real.long()}
        if self._source.has_segments:
            given["token_type_ids"] = padded(batch.segments, 0)
        try:
            with torch.autocast(real.device.type, self._dtype, enabled=self._dtype != torch.float32):
                states = states_of(given)
        except Exception as error:  # a model's code can raise anything
            if is_out_of_memory(error):
                raise
            raise self._failure(error, real.shape[1]) from error
        shape = (*real.shape, self._source.dim)
        if any(getattr(state, "shape", None) != shape for state in states):
            raise self._unsuitable()
        return [state.to(real.device)[real].float() for state in states]

    def _of_all(self, given: dict[str, Tensor], layers: Sequence[int]) -> list[Tensor]:
        states: Sequence[Tensor] = self._model(**given, output_hidden_states=True).hidden_states or []
        if self._source.model_type == "pegasus_x":  # it pads to whole blocks, and adds global tokens' states
            states = [state[:, : given["input_ids"].shape[1]] for state in (*states[:-1], states[-1][0])]
        if places := layer_places(self._model.config):
            states = [states[place] for place in places]
        return [states[layer] for layer in layers] if len(states) == self._source.depth + 1 else []

    def _unsuitable(self) -> ModelError:
        return ModelError(f"{self._source.name} is unsuitable: it does not give a vector a piece a layer")

    def _failure(self, error: Exception, pieces: int) -> ModelError:
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        remedy = "" if self._dtype == torch.float32 else " Use --precision float32."
        return ModelError(
            f"{self._source.name}: transformers cannot run it on a text of {pieces:,} pieces "
            f"({cause}).{remedy}"
        )
