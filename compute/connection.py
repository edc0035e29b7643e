"""A client of a Dask cluster. A user's own is checked first."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import dask
from distributed import Client, Security, performance_report

from ..errors import InputError
from ..wording import counted
from .progress import note
from .sealed import sealed


@contextmanager
def connected(where: Any, report: str | None, *, again: bool) -> Iterator[Any]:
    """`where` is the address of the user's scheduler, or a local cluster."""
    theirs = isinstance(where, str)
    if theirs:
        _refuse_unfit_security(where)
    try:
        # Our own scheduler is in this process, and would hold a second copy of each result that it passed on.
        client = Client(where, set_as_default=False, direct_to_workers=None if theirs else True)
    except (OSError, ValueError) as error:
        if not theirs:
            raise
        # An address that never answered is a mistake. One that did may answer again.
        kind = ConnectionError if again else InputError
        raise kind(f"--scheduler {where}: no Dask scheduler answers there ({error}).") from None
    with client:
        if theirs:
            _refuse_broken_installs(client, where)
        workers = len(client.nthreads())
        waiting = "" if workers else "; waiting for one"
        note(f"Dask dashboard: {client.dashboard_link} ({counted(workers, 'worker')}{waiting})")
        if not report:
            yield client
            return
        recording = performance_report(filename=report)
        with client.as_current():
            recording.__enter__()
        try:
            yield client
        finally:
            if client.status == "running":
                with client.as_current():
                    recording.__exit__(None, None, None)


def _refuse_unfit_security(address: str) -> None:
    """Check the address against Dask's TLS settings. A client that fails on them takes a minute to end."""
    if dask.config.get("distributed.client.security-loader"):
        return
    security = Security()
    protocol = address.rpartition("://")[0] or dask.config.get("distributed.comm.default-scheme")
    if protocol == "tls" and not (security.tls_ca_file and security.tls_client_cert):
        raise InputError(
            f"--scheduler {address}: Dask has no certificate to connect with. "
            "Set the DASK_DISTRIBUTED__COMM__TLS__ variables, as docs/access.md shows."
        )
    if protocol == "tcp" and security.require_encryption:
        raise InputError(
            f"--scheduler {address}: Dask is set to require encryption, so begin it with tls://."
        )


def _refuse_broken_installs(client: Any, address: str) -> None:
    """Now, and not when a late stage reaches that worker."""
    for worker, error in client.run(sealed(_import_tasks), on_error="return").items():
        if isinstance(error, ImportError):
            raise InputError(f"--scheduler {address}: worker {worker} cannot load bertspace: {error}.")


def _import_tasks() -> None:
    for name in ("..pipeline.encode", "..analysis.analyze.steps"):
        import_module(name, __package__)
