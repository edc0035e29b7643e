"""Decides which cards hold a model's weights and in which type, and puts them there.

A `checkpoint` here is a model as `padded.load_weights` gives it: on the CPU, with the file's own values. It
is never changed. Each model that runs is a copy of its modules, with weights made from those values.
"""

import copy
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from .device import computing_on
from .held import HeldWeight

if TYPE_CHECKING:
    from .source import ModelSource

# The pieces of a batch for which a card should have room, and for which it must.
_AMPLE_PIECES, _LEAST_PIECES = 2048, 256
# The float32 vectors that a block holds for a piece: of the model's width, and of its feed-forward part's.
_NARROW_VECTORS, _WIDE_VECTORS = 12, 4
# The share of a card's memory that CUDA itself leaves to a model.
_USABLE = 0.94
# Up to this size in float32, a 16-bit checkpoint is widened once for the CPU, and not for each batch.
_WIDENED_BYTES = 2 << 30


@dataclass(frozen=True)
class Layout:
    """Where a model computes: each of its `blocks` on a device, and all the rest at `home`.

    With no `blocks`, everything is at home.
    """

    home: torch.device
    blocks: tuple[torch.device, ...] = ()

    @property
    def devices(self) -> list[torch.device]:
        return list(dict.fromkeys([self.home, *self.blocks]))


@dataclass(frozen=True)
class Footprint:
    """The bytes that a model needs on its devices.

    `blocks` has each block's weights, and `rest` the other weights. A card also needs room for one matrix in
    float32, which is `largest`, and `per_piece` of a batch for its activations and the states of all layers.
    """

    blocks: tuple[int, ...]
    rest: int
    largest: int
    per_piece: int

    @classmethod
    def of(
        cls, checkpoint: Any, source: "ModelSource", products: torch.dtype, *, plain: bool = False
    ) -> "Footprint":
        """Measure a checkpoint, of which only shapes and types are read. With `plain` all is in float32."""
        blocks = [0] * len(blocks_of(checkpoint, source.depth))
        rest = largest = wide = 0
        for weight in _weights(checkpoint, source, products):
            size = weight.values.numel() * (4 if plain else weight.held_as.itemsize)
            if weight.block is None:
                rest += size
            else:
                blocks[weight.block] += size
            if weight.is_matrix and not weight.is_table:
                largest = max(largest, 4 * weight.values.numel())
            if weight.is_matrix and weight.block is not None:
                wide = max(wide, *weight.values.shape)
        # A layer's states are held twice: with the batch's padding, and without.
        values = (_NARROW_VECTORS + 2 * (source.depth + 1)) * source.dim + _WIDE_VECTORS * wide
        return cls(tuple(blocks), rest, largest, 4 * values)

    @property
    def weights(self) -> int:
        return self.rest + sum(self.blocks)

    def working(self, pieces: int) -> int:
        return self.largest + pieces * self.per_piece

    def spread(self, rooms: Sequence[int], *, amply: bool = False) -> list[int] | None:
        """Return each block's card, given the cards' free bytes, or None if they cannot hold the model.

        Each card gets a share of the blocks by its room, so that none is left without room for a batch.
        """
        pieces = _AMPLE_PIECES if amply else _LEAST_PIECES
        left = [room - self.working(pieces) for room in rooms]
        left[0] -= self.rest
        cards = []
        for size in self.blocks:
            cards.append(left.index(max(left)))
            left[cards[-1]] -= size
        cards.sort()  # neighbours share a card
        loads = [self.rest] + [0] * (len(rooms) - 1)
        for card, size in zip(cards, self.blocks, strict=True):
            loads[card] += size
        fits = all(
            not load or load + self.working(pieces) <= room for load, room in zip(loads, rooms, strict=True)
        )
        return cards if fits else None

    def on_fewest(self, rooms: Iterator[int]) -> list[int] | None:
        """Spread the model over the first cards that hold it amply, or else over all, if they hold it."""
        taken = []
        for room in rooms:
            taken.append(room)
            if (cards := self.spread(taken, amply=True)) is not None:
                return cards
        return self.spread(taken)

    def teams(self, rooms: Sequence[int]) -> list[range]:
        """Divide cards with so many free bytes into as many teams as can each hold the model."""
        teams: list[range] = []
        for stop in range(1, len(rooms) + 1):
            start = teams[-1].stop if teams else 0
            if self.spread(rooms[start:stop], amply=True) is not None:
                teams.append(range(start, stop))
        if not teams and self.spread(rooms) is not None:
            return [range(len(rooms))]
        return teams

    def refusal(
        self, name: str, products: torch.dtype, device: torch.device, rooms: Sequence[int]
    ) -> MemoryError:
        """Return the error for a model that these devices cannot hold."""
        remedies = ["a smaller model"]
        if device.type == "cuda":
            remedies.append("a larger card, or one that no other program is using")
        if device.type == "cuda" and products != torch.float32:
            remedies.append("more cards, with --device cuda")
        if products != torch.float32:
            remedies.append("--precision float32, which is slow, but reads the weights as it goes")
        precision = str(products).removeprefix("torch.")
        return MemoryError(
            f"{device} is out of memory: {name} needs {_size(self.weights)} for its weights in {precision} "
            f"and {_size(self.working(_LEAST_PIECES))} to work in, and there is room for "
            f"{' + '.join(map(_size, rooms))}. Use {'; or '.join(remedies)}."
        )


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


def cards_of(device: torch.device) -> list[torch.device]:
    """List the devices that a model may use. `cuda` without a number is all cards, the current one first."""
    if device.type != "cuda" or device.index is not None:
        return [device]
    others = (number for number in range(torch.cuda.device_count()) if number != torch.cuda.current_device())
    return [device, *(torch.device("cuda", number) for number in others)]


def room_on(device: torch.device) -> int:
    """Return the bytes that a model can have on a device. Apple's GPU shares the host's memory."""
    if device.type != "cuda":
        if not hasattr(os, "sysconf"):  # Windows does not say, and pages out what does not fit
            return sys.maxsize
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    kept_for_reuse = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return int(torch.cuda.mem_get_info(device)[0] + kept_for_reuse)


def room_when_empty(device: torch.device) -> int:
    """Return the bytes that a model can have on a device that holds nothing else, without using it."""
    if device.type != "cuda":
        return room_on(device)
    return int(_USABLE * torch.cuda.get_device_properties(device).total_memory)


def find_layout(footprint: Footprint, device: torch.device) -> Layout | None:
    """Lay a model out on as few of the device's cards as hold it, or return None if all do not."""
    cards = cards_of(device)
    # One by one, since asking a card for its free memory takes some of it.
    numbers = footprint.on_fewest(map(room_on, cards))
    if numbers is None:
        return None
    return Layout(device, tuple(cards[number] for number in numbers) if any(numbers) else ())


def blocks_of(model: Any, depth: int) -> Sequence[nn.Module]:
    """Return a model's transformer blocks, or none if it has no list of them."""
    lists = [part for part in model.modules() if isinstance(part, nn.ModuleList) and len(part) == depth]
    return list(max(lists, key=lambda blocks: _count(blocks), default=()))


def _count(module: nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters())


@dataclass(frozen=True)
class _Weight:
    """A parameter or buffer of a checkpoint, with its block's number and the type that a device holds."""

    values: Tensor
    block: int | None
    held_as: torch.dtype
    is_matrix: bool
    is_table: bool
    exact: bool


def _weights(checkpoint: Any, source: "ModelSource", products: torch.dtype) -> Iterator[_Weight]:
    """Yield each tensor once. Only the matrices of 16-bit products are held with less than they have."""
    from transformers.pytorch_utils import Conv1D  # GPT-2's linear layer

    block_of = {
        module: number
        for number, block in enumerate(blocks_of(checkpoint, source.depth))
        for module in block.modules()
    }
    # transformers' own lists of what 16 bits would spoil, such as T5's `wo`, which overflows in float16.
    exact_names = list(getattr(checkpoint, "_keep_in_fp32_modules_strict", None) or ())
    if products == torch.float16:
        exact_names += getattr(checkpoint, "_keep_in_fp32_modules", None) or ()
    seen: set[int] = set()
    for name, module in checkpoint.named_modules():
        exact = any(f".{part}." in f".{name}." for part in exact_names)
        is_rounded = products != torch.float32 and isinstance(module, nn.Linear | Conv1D) and not exact
        for values in chain(module.parameters(recurse=False), module.buffers(recurse=False)):
            if id(values) not in seen:
                seen.add(id(values))
                is_matrix = (
                    isinstance(values, nn.Parameter) and values.ndim > 1 and values.is_floating_point()
                )
                held_as = products if is_matrix and is_rounded else values.dtype
                is_table = isinstance(module, nn.Embedding)
                yield _Weight(values, block_of.get(module), held_as, is_matrix, is_table, exact)


def resident(checkpoint: Any, source: "ModelSource", layout: Layout, products: torch.dtype) -> Any:
    """Return the model with its weights on their devices, each moved there straight from the checkpoint."""
    is_small = 4 * _count(checkpoint) <= _WIDENED_BYTES
    if layout.home.type == "cpu" and products == torch.float32 and is_small:
        return plain(checkpoint, source, layout)

    def matrix(weight: _Weight, device: torch.device) -> Tensor:
        return _held(weight.values.to(device).to(weight.held_as), device, exact=weight.exact)

    return _rebuilt(checkpoint, source, layout, products, matrix)


def streamed(checkpoint: Any, source: "ModelSource", layout: Layout, *, with_tables: bool = False) -> Any:
    """Return the model in float32 with the checkpoint's own values, which it reads a matrix at a time.

    It takes hardly any memory. `with_tables` puts its embedding tables on the device for good.
    """

    def matrix(weight: _Weight, device: torch.device) -> Tensor:
        return _widened(weight, device) if with_tables and weight.is_table else _held(weight.values, device)

    return _rebuilt(checkpoint, source, layout, torch.float32, matrix)


def plain(checkpoint: Any, source: "ModelSource", layout: Layout) -> Any:
    """Return the model with ordinary float32 weights on their devices."""
    return _rebuilt(checkpoint, source, layout, torch.float32, _widened)


def _widened(weight: _Weight, device: torch.device) -> Tensor:
    return nn.Parameter(weight.values.detach().to(device).float(), requires_grad=False)


def _held(values: Tensor, device: torch.device, *, exact: bool = False) -> Tensor:
    if values.dtype == torch.float32 and values.device.type == device.type and not exact:
        return nn.Parameter(values.detach(), requires_grad=False)
    return HeldWeight(values.detach(), device, exact=exact)


def _rebuilt(
    checkpoint: Any,
    source: "ModelSource",
    layout: Layout,
    products: torch.dtype,
    matrix: Callable[[_Weight, torch.device], Tensor],
) -> Any:
    """Copy a checkpoint's modules, with what `matrix` makes of each matrix. Other tensors only move."""
    replacements: dict[int, Any] = {}
    with computing_on(layout.home, source.name):
        for weight in _weights(checkpoint, source, products):
            device = (
                layout.blocks[weight.block] if layout.blocks and weight.block is not None else layout.home
            )
            if weight.is_matrix:
                replacement = matrix(weight, device)
            elif isinstance(weight.values, nn.Parameter):
                replacement = nn.Parameter(weight.values.detach().to(device), requires_grad=False)
            else:
                replacement = weight.values.to(device)
            replacements[id(weight.values)] = replacement
    model = copy.deepcopy(checkpoint, replacements)
    if layout.blocks:
        blocks = blocks_of(model, source.depth)
        for block, device in zip(blocks, layout.blocks, strict=True):
            block.register_forward_pre_hook(partial(_inputs_to, device), with_kwargs=True)
        blocks[-1].register_forward_hook(lambda block, given, output: _sent(output, layout.home))
    return model


def _inputs_to(device: torch.device, block: nn.Module, given: Any, named: Any) -> Any:
    return _sent((given, named), device)


def _sent(tensors: Any, device: torch.device) -> Any:
    return tree_map_only(Tensor, lambda tensor: tensor.to(device), tensors)
