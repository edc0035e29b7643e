"""A simulated GPU: CPU storages are tagged as the card's, so the CUDA branches run with real numbers.

    with simulated_cuda(memory=64 << 20) as card:
        load_encoder(source, "cuda").encode(inputs, layers)
    assert card.synchronizations < 10

As a real card does, it refuses mixed devices and NumPy's view of its tensors, runs out of memory, rounds
products to TF32 when that is on, and delivers a non-blocking copy to pinned memory only once the host has
waited for it. It holds in this process alone, and in threads started within it. All streams are one queue,
so a race between two streams does not show. Nor does anything about speed or the real kernels.
With `cards=2` each has that much memory, and a tensor of one does not mix with the other's.
"""

import os
import sys
import threading
import weakref
from collections import deque
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch
import torch._dynamo  # it looks at torch.cuda as it is imported, and must see the real one
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

NAME = "Simulated GPU"
_PRODUCTS = {"mm", "addmm", "addmm_", "bmm", "baddbmm", "matmul", "linear"}
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
# Their result, or its shape, has to reach the host.
_WAITING = {"_local_scalar_dense", "item", "is_nonzero", "equal", "nonzero", "masked_select"}
_RESIDENT = ("_last_loaded", "_prepared")


def on_card(tensor):
    """oneDNN's prepacked weights, which are always the CPU's, have no storage."""
    return not tensor.is_mkldnn and hasattr(tensor.untyped_storage(), "on_card")


def _card_of(tensor):
    return tensor.untyped_storage().on_card if on_card(tensor) else None


def _is_pinned(tensor):
    return hasattr(tensor.untyped_storage(), "pinned")


def _pinned(tensor):
    tensor.untyped_storage().pinned = True
    return tensor


def _tensors(*values):
    return [one for one in tree_leaves(values) if isinstance(one, Tensor)]


class _Call(threading.local):
    """`to_card`: the card that gets what PyTorch makes from nothing. `unchecked`: the simulator's work."""

    to_card, unchecked = None, False

    @contextmanager
    def having(self, name, value):
        before = getattr(self, name)
        setattr(self, name, value)
        try:
            yield
        finally:
            setattr(self, name, before)


class Card:
    """`limit` is how many bytes it will hand out, and `synchronizations` how often the host has waited.

    The first card lists `all` of them, and has the queue that they share.
    """

    def __init__(self, kind, memory, number=0):
        self.device, self.memory, self.limit = torch.device(kind, number), memory, memory
        self.all = [self]
        self.used = self.peak = self.synchronizations = self.copies = 0
        self.present, self.call = True, _Call()
        self._in_flight, self._lock = deque(), threading.RLock()

    def named(self, device):
        """Return the card that a device or a number names, or None if that is no card."""
        device = torch.device(self.device.type, device) if isinstance(device, int) else torch.device(device)
        if device.type != self.device.type:
            return None
        if (device.index or 0) >= len(self.all):
            raise RuntimeError("CUDA error: invalid device ordinal")
        return self.all[device.index or 0]

    def take(self, tensor):
        storage = tensor.untyped_storage()
        if self.device.type == "mps" and tensor.dtype == torch.float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
        if not on_card(tensor):
            if self.used + storage.nbytes() > self.limit:
                if self.device.type == "mps":
                    raise RuntimeError("MPS backend out of memory")
                raise torch.OutOfMemoryError("CUDA out of memory.")
            storage.on_card = self
            self._count(storage.nbytes())
            weakref.finalize(storage, self._count, -storage.nbytes())
        return tensor

    def _count(self, size):
        with self._lock:
            self.used += size
            self.peak = max(self.peak, self.used)

    def send(self, target, source, non_blocking):
        """To the host. Until it has arrived, the target holds rubbish."""
        with self._lock, self.call.having("unchecked", True):
            self.copies += 1
            self._in_flight.append((self.copies, target, source.detach().clone()))
            target.fill_(torch.nan if target.is_floating_point() else 113)
        if not (non_blocking and _is_pinned(target)):
            self.wait()
        return target

    def wait(self, copies=None):
        """For the first so many copies, or for all."""
        with self._lock, self.call.having("unchecked", True), torch.inference_mode():
            self.synchronizations += 1
            while self._in_flight and (copies is None or self._in_flight[0][0] <= copies):
                _, target, values = self._in_flight.popleft()
                target.copy_(values)


class _Functions(TorchFunctionMode):
    """What Python sees: a tensor's device, and the calls that name one."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_function__(self, func, types, args=(), kwargs=None):
        card, kwargs, name = self.card, dict(kwargs or {}), getattr(func, "__name__", "")
        if any(kind.__name__ == "HeldWeight" for kind in types):
            return NotImplemented  # it answers for itself, with calls that come here
        if not card.present or card.call.unchecked or name in ("_parse_to", "device", "untyped_storage"):
            return func(*args, **kwargs)
        if name == "__get__":
            kind = card.device.type
            field = getattr(func.__self__, "__name__", "")
            if field in ("device", "is_cpu", f"is_{kind}") and on_card(args[0]):
                return _card_of(args[0]).device if field == "device" else field != "is_cpu"
            return func(*args)
        if name in ("to", "cpu", "cuda"):
            return self._move(name, *args, **kwargs)
        if name in ("pin_memory", "is_pinned"):
            return _is_pinned(args[0]) if name == "is_pinned" else _pinned(args[0].clone())
        there = next(filter(None, map(_card_of, _tensors(args, kwargs))), None)
        if there and name in ("numpy", "__array__"):
            raise TypeError(f"can't convert {card.device} device type tensor to numpy. Use Tensor.cpu().")
        if there and name == "tolist":
            card.wait()
        if name.startswith("_efficient_attention_forward"):
            func = self._attention
        pin, asked = kwargs.pop("pin_memory", False), kwargs.get("device")
        if asked is not None and (there := card.named(asked)):
            kwargs["device"] = "cpu"
        cast = there and torch.is_autocast_enabled(card.device.type)
        casting = torch.autocast("cpu", torch.get_autocast_dtype(card.device.type)) if cast else nullcontext()
        with card.call.having("to_card", there), casting:
            out = func(*args, **kwargs)
        if asked is not None and isinstance(out, Tensor) and _card_of(out) is not there:
            out = self._move("to", out, there.device if there else "cpu")
        return _pinned(out) if pin else out

    def _move(self, name, tensor, *args, copy=False, **kwargs):
        if name != "to":
            args = (name,)
        elif args and isinstance(args[0], Tensor):
            args = (_card_of(args[0]).device if on_card(args[0]) else "cpu", args[0].dtype)
        device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
        there, dtype = _card_of(tensor) if device is None else self.card.named(device), dtype or tensor.dtype
        if there is _card_of(tensor):
            return tensor.to(device=None if there else device, dtype=dtype, copy=copy)
        with self.card.call.having("unchecked", True):
            out = tensor.to(dtype, copy=True)
        if there:
            if not non_blocking:
                self.card.wait()
            return there.take(out)
        self.card.send((_pinned(out) if non_blocking else out).detach(), tensor, non_blocking)
        return out

    def _attention(self, query, key, value, *, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, scale, **given):
        """The variable-length kernel, which has no CPU version, and what it demands."""
        assert all(map(on_card, (query, key, value, cu_seqlens_q, cu_seqlens_k)))
        assert cu_seqlens_q.dtype == torch.int32 and query.shape[-1] * query.dtype.itemsize % 16 == 0
        assert given["compute_log_sumexp"] or not query.requires_grad
        with self.card.call.having("unchecked", True):
            spans = list(pairwise(cu_seqlens_q.tolist()))
        assert max(stop - start for start, stop in spans) <= max_seqlen_q and spans[-1][1] == query.shape[1]
        sizes = [stop - start for start, stop in spans]
        inputs = zip(
            *(one.transpose(1, 2).float().split(sizes, 2) for one in (query, key, value)), strict=True
        )
        parts = [F.scaled_dot_product_attention(*one, scale=scale) for one in inputs]
        return (torch.cat(parts, 2).transpose(1, 2).to(query.dtype),)


class _Operators(TorchDispatchMode):
    """What the kernels see, in the backward pass too."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        card, kwargs, name = self.card, kwargs or {}, func.overloadpacket.__name__
        if not card.present or card.call.unchecked:
            return func(*args, **kwargs)
        with torch._C.DisableTorchFunction():
            given = _tensors(args, kwargs)
            there = next(filter(None, map(_card_of, given)), None) if given else card.call.to_card
            if not there:
                return func(*args, **kwargs)
            if name == "copy_":
                non_blocking = kwargs.get("non_blocking", any(args[2:]))
                if not on_card(args[0]):
                    return card.send(*args[:2], non_blocking)
                if not (on_card(args[1]) or non_blocking or args[1].dim() == 0):
                    card.wait()
                return func(*args, **kwargs)
            # A card's tensor takes a host's scalars and indices.
            indices = _tensors(args[1]) if name in _INDEXING else []
            data = _tensors(args[0], args[2:]) if indices else given
            on_two_cards = len(set(map(_card_of, given)) - {None}) > 1
            if on_two_cards or any(one.dim() and not on_card(one) for one in data):
                raise RuntimeError(f"{name}: expected all tensors to be on the same device")
            if name in _WAITING or any(one.dtype == torch.bool for one in indices):
                card.wait()
            out = _product(func, name, args, kwargs) if name in _PRODUCTS else func(*args, **kwargs)
            for one in _tensors(out):
                there.take(one)
            return out


def _product(func, name, args, kwargs):
    """Sums in float32, as tensor cores do. A CPU's own 16-bit products can take a hundred times as long."""
    kinds = {one.dtype for one in _tensors(args)}
    if kinds in ({torch.float16}, {torch.bfloat16}) and name != "addmm_":
        return func(*tree_map_only(Tensor, Tensor.float, args), **kwargs).to(*kinds)
    matmul = torch.backends.cuda.matmul
    tf32 = matmul.fp32_precision == "tf32" if hasattr(matmul, "fp32_precision") else matmul.allow_tf32
    if kinds == {torch.float32} and (tf32 or os.environ.get("NVIDIA_TF32_OVERRIDE") == "1"):
        first, args = int("add" in name), list(args)
        for at in (first, first + 1):  # to ten bits after the point
            args[at] = ((args[at].contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)
    return func(*args, **kwargs)


def _cuda_module(card):
    """What stands in for the functions of `torch.cuda`."""

    class Event:
        def __init__(self, *args, **kwargs):
            self.copies = 0

        def record(self, stream=None):
            self.copies = card.copies
            return self

        def synchronize(self):
            card.wait(self.copies)

        def wait(self, stream=None):
            """One queue keeps every order."""

    def on_named(read):
        return lambda device=None: read(card.named(device or 0))

    stream = SimpleNamespace(
        synchronize=card.wait,
        record_event=lambda event=None: (event or Event()).record(),
        wait_event=lambda event: None,
        wait_stream=lambda other: None,
    )
    constant = {
        "is_available": True,
        "device_count": len(card.all),
        "current_device": 0,
        "get_device_name": NAME,
        "get_device_capability": (9, 0),
        "get_device_properties": SimpleNamespace(name=NAME, total_memory=card.memory, major=9, minor=0),
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "empty_cache": None,
        "current_stream": stream,
        "stream": nullcontext(),
        "device": nullcontext(),
    }
    return {name: lambda *args, value=value, **kwargs: value for name, value in constant.items()} | {
        # A class, since libraries name it in annotations.
        "Stream": type("Stream", (), {"__new__": lambda *args, **kwargs: stream}),
        "Event": Event,
        "synchronize": lambda device=None: card.wait(),
        "mem_get_info": on_named(lambda named: (named.memory - named.used, named.memory)),
        "memory_allocated": on_named(lambda named: named.used),
        "memory_reserved": on_named(lambda named: named.used),
        "set_per_process_memory_fraction": lambda share: setattr(card, "limit", share * card.memory),
    }


def _forget_resident_models():
    """One that was loaded for `auto` is on the wrong device once the card has come or gone."""
    for module in [module for name, module in sys.modules.items() if name.startswith("bertspace.")]:
        for name in set(_RESIDENT) & set(vars(module)):
            getattr(module, name).cache_clear()


@contextmanager
def simulated_cuda(memory=16 << 30, kind="cuda", cards=1):
    """Yields the first `Card`. With `kind="mps"` it is Apple's GPU, which has no float64."""
    card, start = Card(kind, memory), threading.Thread.start
    card.all += [Card(kind, memory, number) for number in range(1, cards)]

    def start_with_card(thread):
        def run(run=thread.run):
            # Not `with`, which also sets flags of the whole process, and a thread may outlive the card.
            torch._C._push_on_torch_function_stack(_Functions(card))
            torch._C._push_on_torch_dispatch_stack(_Operators(card))
            try:
                run()
            finally:
                torch._C._pop_torch_dispatch_stack(None)
                torch._C._pop_torch_function_stack()

        thread.run = run
        start(thread)

    with pytest.MonkeyPatch.context() as patch:
        for name, value in _cuda_module(card).items() if kind == "cuda" else ():
            patch.setattr(torch.cuda, name, value)
        patch.setattr(torch.cuda, "is_available", lambda: kind == "cuda")
        patch.setattr(torch.backends.mps, "is_available", lambda: kind == "mps")
        patch.setattr(Tensor, "record_stream", lambda tensor, stream: None)
        patch.setattr(threading.Thread, "start", start_with_card)
        _forget_resident_models()
        try:
            with _Functions(card), _Operators(card):
                yield card
        finally:
            card.present = False
            _forget_resident_models()
