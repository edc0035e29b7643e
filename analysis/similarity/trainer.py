"""gensim, which only the training of word2vec needs, and which newer Pythons are installed without."""

from importlib.metadata import PackageNotFoundError, version

from ...errors import InputError


def gensim_version() -> str:
    try:
        return version("gensim")
    except PackageNotFoundError:
        raise InputError(
            "--word2vec train needs gensim, which is not installed: gensim 4.4 has no build for Python 3.14. "
            "Use Python 3.11 to 3.13, or give --word2vec a file of vectors."
        ) from None
