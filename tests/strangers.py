"""Another user of the machine, who tries the servers that a test has started."""

import codecs
import http.client
import os
import pickle
import signal
import traceback
import warnings

import pytest

NOBODY = 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as a second user")


def as_stranger(function, *arguments):
    """Calls the function in a child process, which has another uid if the tests run as root.

    The stranger may be unable to read this environment, so the function must import nothing new.
    """
    codecs.lookup("idna")  # sockets load this codec at first use
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of threads, in Python 3.12
        child = os.fork()
    if not child:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(300)
            if os.geteuid() == 0:
                os.setgroups([])
                os.setgid(NOBODY)
                os.setuid(NOBODY)
            os.write(writing, pickle.dumps(function(*arguments)))
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    assert answer, "the stranger's function failed"
    return pickle.loads(answer)


def statuses(port, requests):
    """The HTTP status of each (method, path, headers) at that port of loopback."""
    found = []
    for method, path, headers in requests:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        connection.request(method, path, headers=headers)
        found.append(connection.getresponse().status)
        connection.close()
    return found
