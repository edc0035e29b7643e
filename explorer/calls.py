"""Answers a call as lines of JSON: its progress, and then its result or its error."""

import asyncio
import json
import logging
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from typing import Any

from fastapi import Request
from pydantic import ValidationError

from ..compute.progress import observer
from ..errors import BertspaceError
from .following import Cancelled, Follower

_BEAT_SECONDS = 0.2


async def answered(work: Callable[[], Any], request: Request) -> AsyncIterator[str]:
    """The work is cancelled when the page hangs up."""
    follower, outcome = Follower(), Future[str]()
    # Not from a pool, whose threads would keep the process from ending.
    threading.Thread(target=lambda: outcome.set_result(_last_line(work, follower)), daemon=True).start()
    waiting = asyncio.wrap_future(outcome)
    try:
        while not (await asyncio.wait([waiting], timeout=_BEAT_SECONDS))[0]:
            if await request.is_disconnected():
                return
            yield json.dumps({"step": follower.step}) + "\n"
        yield waiting.result() + "\n"
    finally:
        follower.cancelled.set()


def _last_line(work: Callable[[], Any], follower: Follower) -> str:
    observer.set(follower)
    try:
        return json.dumps({"result": work(), "notes": follower.notes}, allow_nan=False, separators=(",", ":"))
    except Cancelled:
        message = "Cancelled."
    except ValidationError as error:
        first = error.errors()[0]
        message = f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
    except (BertspaceError, OSError, MemoryError) as error:
        message = str(error) or "Out of memory."
    except BaseException as error:
        logging.getLogger(__name__).exception("A call of the explorer failed.")
        message = f"This is a fault in bertspace ({type(error).__name__}). The terminal has the details."
    return json.dumps({"error": message})
