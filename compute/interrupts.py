"""Python drops a Ctrl-C that lands in a `__del__`, and Dask runs one for every finished task."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_AGAIN_SECONDS = 0.05


@contextmanager
def interrupts_kept() -> Iterator[None]:
    """Such an interrupt is sent again, once the finaliser has had time to return."""
    usual = sys.unraisablehook

    def hook(dropped: "sys.UnraisableHookArgs") -> None:
        if issubclass(dropped.exc_type, KeyboardInterrupt):
            threading.Timer(
                _AGAIN_SECONDS, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)
            ).start()
        else:
            usual(dropped)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual
