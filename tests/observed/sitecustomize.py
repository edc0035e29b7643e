"""Loaded by the processes that a test starts: logs each use of the network, and stops any off loopback."""

import os
import sys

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


sys.addaudithook(observe)
