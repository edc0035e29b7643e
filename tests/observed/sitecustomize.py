"""Loaded by the processes that a test starts. It logs each use of the network, and stops any off loopback.

It also holds up the first process to rename or remove a file that OBSERVED_PAUSE matches, so that a test can
interrupt or kill a command at a known point.
"""

import gc
import os
import re
import sys
import time
from contextlib import suppress

LOOPBACK = {"127.0.0.1", "localhost", "::1"}


def observe(event, details):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        if not isinstance(details[1], tuple):  # a Unix socket
            return
        host = details[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = details[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    with open(os.environ["OBSERVED_LOG"], "a") as log:
        log.write(f"{'inside' if host in LOOPBACK else 'OUTSIDE'} {event} {host!r} {sys.orig_argv[1:5]}\n")
    if host not in LOOPBACK:
        raise OSError(f"the tests allow only loopback, not {host!r}")


def pause(event, details):
    if event in ("os.rename", "os.remove"):
        verb, file = ("write", details[1]) if event == "os.rename" else ("remove", details[0])
        if re.search(os.environ["OBSERVED_PAUSE"], f"{verb} {file}"):
            with suppress(FileExistsError):
                os.mkdir(os.environ["OBSERVED_PAUSED"])
                while True:
                    time.sleep(0.05)


gc.set_threshold(100_000)  # collecting takes a good part of the time that importing PyTorch does
sys.addaudithook(observe)
if os.environ.get("OBSERVED_PAUSE"):
    sys.addaudithook(pause)
