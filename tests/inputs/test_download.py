"""Downloads, from a server on loopback."""

import hashlib
import socket
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from bertspace.errors import InputError
from bertspace.inputs import download
from bertspace.inputs.benchmarks import similarity_sets as benchmarks
from bertspace.inputs.benchmarks.sense_counts import check_sense_counts
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.readers import gutenberg
from bertspace.inputs.corpus.sources import open_corpus

CONTENT = b"sun moon 5\nsun car 1\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BERTSPACE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "_data_path", lambda: [tmp_path / "nltk_data"])
    return tmp_path / "cache"


@pytest.fixture
def url(tmp_path, monkeypatch):
    (tmp_path / "pairs").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(download, "CORPORA_URL", address)
        yield address
        server.shutdown()


def test_a_download_is_kept_and_a_damaged_copy_replaced(url, tmp_path, cache):
    path = download.fetch(f"{url}/pairs", SHA256, "pairs")
    path.write_bytes(b"damaged")
    assert download.fetch(f"{url}/pairs", SHA256, "pairs").read_bytes() == CONTENT
    (tmp_path / "pairs").unlink()
    assert download.fetch(f"{url}/pairs", SHA256, "pairs") == path
    assert list(cache.iterdir()) == [path]


@pytest.mark.parametrize(("file", "cause"), [("pairs", f"but got {SHA256}"), ("absent", "404")])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(url, cache, file, cause):
    with pytest.raises(InputError, match=f"{cause}.* by hand .* save it as .*cache"):
        download.fetch(f"{url}/{file}", "0" * 64, "pairs")
    assert list(cache.iterdir()) == []


def test_a_server_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(InputError, match="timed out"):
        download.fetch(f"http://127.0.0.1:{silent.getsockname()[1]}/pairs", SHA256, "pairs")


def test_a_benchmark_is_downloaded_by_name(url, monkeypatch):
    served = replace(benchmarks.PUBLIC_SETS["men"], url=f"{url}/pairs", sha256=SHA256)
    monkeypatch.setitem(benchmarks.PUBLIC_SETS, "men", served)
    men = benchmarks.read_word_pairs("men", print)
    assert (men.name, men.known, men.second, men.scores) == ("men", "men", ("moon", "car"), (5.0, 1.0))


def test_gutenberg_is_the_same_downloaded_or_found(url, tmp_path, monkeypatch):
    with zipfile.ZipFile(served := tmp_path / "gutenberg.zip", "w") as archive:
        archive.writestr("gutenberg/owls.txt", b"[Owls by A. Author 1851]\r\n\r\nA caf\xe9.")
    monkeypatch.setattr(gutenberg, "SHA256", download.file_sha256(served))
    downloaded = open_corpus(["gutenberg:owls"], ReadOptions())
    (document,) = downloaded.documents(print)
    assert document.metadata == {"title": "Owls", "author": "A. Author", "year": 1851}
    assert [sentence.text for sentence in document.sentences] == ["[Owls by A. Author 1851]", "A café."]

    with zipfile.ZipFile(served) as archive:
        archive.extractall(tmp_path / "nltk_data" / "corpora")
    monkeypatch.setattr(gutenberg, "SHA256", "0" * 64)
    assert open_corpus(["gutenberg:owls.txt"], ReadOptions()).fingerprint == downloaded.fingerprint


def test_nltk_data_that_is_neither_found_nor_served(url):
    with pytest.raises(InputError, match="python -m nltk.downloader gutenberg.*NLTK_DATA.*404"):
        open_corpus(["gutenberg"], ReadOptions())
    with pytest.raises(InputError, match="python -m nltk.downloader wordnet"):
        check_sense_counts("wordnet")
