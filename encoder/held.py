"""A weight that a model takes for float32 on its device, while its values are kept smaller or elsewhere."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

# What a model may ask of a weight without reading its values.
_DESCRIBING = frozenset(
    {
        "device",
        "dim",
        "dtype",
        "is_cuda",
        "is_floating_point",
        "ndim",
        "numel",
        "requires_grad",
        "shape",
        "size",
    }
)


class HeldWeight(nn.Parameter):
    """A matrix whose `held` values are in 16 bits, or still in the checkpoint's file.

    An operation gets a float32 copy on the device, which lasts only as long as the operation. So the model's
    own code runs as it does in float32, with its norms and residual stream, and has one copy at a time.
    Two operations need no copy: a table's rows are looked up before they are widened, and a product in 16
    bits takes values of its own type as they are. The product of an `exact` weight is always in float32.
    """

    held: Tensor
    described: Tensor
    exact: bool

    def __new__(cls, held: Tensor, device: torch.device, *, exact: bool = False) -> "HeldWeight":
        # One NaN stands for all the values, so that code which got past this class would give no number.
        described = torch.full((), torch.nan, dtype=torch.float32, device=device).expand(held.shape)
        weight: HeldWeight = Tensor._make_subclass(cls, described)
        weight.held, weight.described, weight.exact = held, described, exact
        return weight

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        if name == "__get__":  # of a property
            name = func.__self__.__name__  # type: ignore[attr-defined]
        if name in _DESCRIBING:
            return func(args[0].described, *args[1:], **kwargs)
        if func is F.embedding and isinstance(table := args[1], cls):
            return table._widened(func(args[0].to(table.held.device), table.held, *args[2:], **kwargs))
        if func is F.linear and len(args) > 1 and isinstance(matrix := args[1], cls) and matrix.exact:
            with torch.autocast(matrix.device.type, enabled=False):
                return func(args[0].float(), matrix._widened(matrix.held), *args[2:], **kwargs)
        is_product = func is F.linear or func is torch.addmm

        def values(weight: HeldWeight) -> Tensor:
            return weight.held if is_product and weight._suits_autocast() else weight._widened(weight.held)

        args, kwargs = tree_map_only(cls, values, (args, kwargs))
        return func(*args, **kwargs)

    def _widened(self, values: Tensor) -> Tensor:
        return values.to(self.described.device).float()

    def _suits_autocast(self) -> bool:
        device = self.described.device
        is_on = torch.is_autocast_enabled(device.type) and self.held.device == device
        return is_on and self.held.dtype == torch.get_autocast_dtype(device.type)
