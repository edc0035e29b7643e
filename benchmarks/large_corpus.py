"""Times the scan for listed words, and the whole job from a large corpus to a ranking of 40 words.

The corpus is built in FOLDER and kept there. Each file has a `year` before or after 1900, and paragraphs of
five sentences from the State of the Union addresses of that period, or from the Gutenberg books. These texts
come round again and again, and a repeated sentence counts only once in `change`. So one word in the middle of
every sentence is exchanged for another of the same texts, at random. The planted change: after 1900, `river`
is written wherever the texts have `money`.

The scan tokenises each distinct spelling once. Real text of this size has more of them, and is slower.
"""

import argparse
import csv
import gzip
import json
import random
import re
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

from shuffled import SENTENCES, sentences_of
from timing import TINY, Checkout, Targets, hold_to_cores, in_new_process, measured

PLANTED, REPLACED = "river", "money"
OTHERS = """afternoon answer bank book bridge century character church city country court doubt evening family
    field fire friend ground hand health history house island justice labor land letter light market morning
    office paper peace power question school ship spirit water"""
WORDS = [PLANTED, *OTHERS.split()]
YEARS = (1850, 1950)
FILE_WORDS = 50_000
# Of the paragraphs. The rest are the period's own.
BOOK_SHARE = 0.5
# What is written in place of a word has only letters, so it is one word, and it is none of those above.
_PLAIN = re.compile("[a-z]{4,}")
_LISTED = re.compile(rf"(?<![^\W_])({'|'.join(WORDS)})(?![^\W_])")


def build(folder: Path, sotu: Path, words: int, speeches: int | None) -> None:
    """Write the texts, their years, the list of words, and each word's plain count in each year."""
    from bertspace.inputs.corpus.languages import find_language
    from bertspace.inputs.corpus.splitter import split_sentences

    generator = random.Random(0)
    books = list(chain.from_iterable(sentences_of("sample" if speeches else "gutenberg")))
    # The reader would cut a file at a scrap of Project Gutenberg's licence.
    books = [text for text in books if not re.search("(?i)gutenberg|small print|ebook", text)]
    periods = {}
    for year in YEARS:
        files = [file for file in sorted(sotu.iterdir()) if (file.name < "1900") == (year < 1900)]
        lines = [gzip.decompress(file.read_bytes()).decode() for file in files[:speeches]]
        own = [sentence.text for sentence in split_sentences(lines, find_language("english"), str(sotu))]
        periods[year] = [_Paragraphs(texts, year, generator) for texts in (books, own)]
    (folder / "texts").mkdir(parents=True)
    count = max(10, round(words / FILE_WORDS))
    counts = Counter[str]()
    years = []
    for number in range(count):
        year = YEARS[number % 2]
        paragraphs, size = [], 0
        while size < words / count:
            text, length, listed = periods[year][generator.random() >= BOOK_SHARE].draw()
            paragraphs.append(text)
            size += length
            counts.update(listed)
        years.append(f"{number:05}.txt,{year}\n")
        (folder / "texts" / f"{number:05}.txt").write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")
    (folder / "years.csv").write_text("file,year\n" + "".join(years))
    (folder / "words.txt").write_text("\n".join(WORDS) + "\n")
    (folder / "counts.json").write_text(json.dumps(counts))


class _Paragraphs:
    """Gives the paragraphs of some sentences at random, each time with other words in some places."""

    def __init__(self, sentences: list[str], year: int, generator: random.Random) -> None:
        self._generator = generator
        self._fillers = [word for text in sentences for word in text.split() if _is_filler(word)]
        self._paragraphs = []
        for start in range(0, len(sentences), SENTENCES):
            texts = sentences[start : start + SENTENCES]
            if year > 1900:
                texts = [re.sub(rf"\b{REPLACED}\b", PLANTED, text) for text in texts]
            whole = " ".join(texts)
            listed = [f"{word} {year}" for word in _LISTED.findall(whole.lower())]
            template = " ".join(map(_with_gap, texts))
            self._paragraphs.append((template, template.count("%s"), len(whole.split()), listed))

    def draw(self) -> tuple[str, int, list[str]]:
        """Return a paragraph, its length in words, and its listed words with their year."""
        template, gaps, length, listed = self._generator.choice(self._paragraphs)
        return template % tuple(self._generator.choices(self._fillers, k=gaps)), length, listed


def _is_filler(word: str) -> bool:
    return bool(_PLAIN.fullmatch(word)) and word not in (*WORDS, REPLACED)


def _with_gap(sentence: str) -> str:
    words = sentence.replace("%", " percent").split()
    if places := [at for at, word in enumerate(words) if _is_filler(word)]:
        words[places[len(places) // 2]] = "%s"
    return " ".join(words)


def write_layout(layout: str, files: list[Path], scratch: Path) -> Path:
    """Write the same texts in one of the layouts that are timed. A record has ten paragraphs."""
    texts = (file.read_text(encoding="utf-8") for file in files)
    if layout == "folder":
        for file in files:
            shutil.copy(file, scratch)
        return scratch
    path = scratch / {"CSV": "all.csv", "JSON Lines": "all.jsonl"}.get(layout, "all.txt")
    with path.open("w", encoding="utf-8", newline="") as out:
        if layout == "CSV":
            csv.writer(out).writerows(chain([("text", "year")], _records(texts)))
        elif layout == "JSON Lines":
            out.writelines(json.dumps({"text": text, "year": year}) + "\n" for text, year in _records(texts))
        else:
            out.writelines(LAYOUTS[layout](text) for text in texts)
    return path


def _records(texts: Iterator[str]) -> Iterator[tuple[str, int]]:
    for number, text in enumerate(texts):
        paragraphs = iter(text.split("\n\n"))
        while some := list(islice(paragraphs, 10)):
            yield "\n\n".join(some), YEARS[number % 2]


LAYOUTS = {
    "folder": str,
    "one file": lambda text: text + "\n",
    # Not after a hyphen, where the reader may rightly join two words that the plain count has apart.
    "one file, wrapped": lambda text: re.sub(r"(.{1,72})(?:(?<!-) |$)", r"\1\n", text, flags=re.M),
    "one file, no blank lines": lambda text: text.replace("\n\n", "\n"),
    "CSV": str,
    "JSON Lines": str,
}


def scan(corpus: Path, per_word: int) -> tuple[float, float, int, int]:
    """Return the CPU seconds of the scan and of the whole plan on one core, peak memory, and the uses."""
    hold_to_cores(0)  # before the imports, which count the cores
    from bertspace.compute.cluster import computing
    from bertspace.compute.options import ComputeOptions
    from bertspace.encoder.source import find_model
    from bertspace.encoder.tokenizer import load_tokenizer
    from bertspace.inputs.corpus.documents import ReadOptions
    from bertspace.inputs.corpus.sources import open_corpus
    from bertspace.pipeline.options import EmbedOptions
    from bertspace.pipeline.plan import read_corpus, staging
    from bertspace.pipeline.recipe import make_recipe
    from bertspace.store.location import Location

    source = find_model(TINY, None, len)
    load_tokenizer(source)
    scanned = []

    def hear(message: str) -> None:
        if message.startswith("The corpus has"):
            scanned.append(time.process_time())

    def plan() -> int:
        options = EmbedOptions(model=TINY, only_words=WORDS, per_word=per_word)
        recipe = make_recipe(open_corpus([str(corpus)], ReadOptions()), options, source)
        with tempfile.TemporaryDirectory() as run, staging(Location.of(run)) as folder:
            return int((read_corpus(recipe, folder, hear).sample or {})["uses"])

    with computing(ComputeOptions(device="cpu")):
        began = time.process_time()
        cost = measured(plan)
    return scanned[0] - began, time.process_time() - began, cost.peak_bytes, cost.answer


def time_scans(given: argparse.Namespace, targets: Targets) -> None:
    """Time each layout on some of the files, and a folder of four times as many."""
    files = sorted((given.folder / "texts").iterdir())
    count = max(1, min(len(files) // 4, round(given.megabytes * 1e6 / files[0].stat().st_size)))
    peaks = []
    for layout, some in [*((name, files[:count]) for name in given.layouts), ("folder", files[: 4 * count])]:
        megabytes = sum(file.stat().st_size for file in some) / 1e6
        with tempfile.TemporaryDirectory() as scratch:
            corpus = write_layout(layout, some, Path(scratch))
            scanning, planning, peak, uses = in_new_process(scan, corpus, given.per_word)
        print(
            f"{layout}, {megabytes:.0f} MB: scan {scanning:.1f} s, plan {planning:.1f} s, {peak / 1e6:.0f} MB"
        )
        targets.at_least(f"{layout}: MB scanned in a second of one core", megabytes / scanning, 10)
        if some != files[:count]:
            targets.at_most("peak memory with four times the text", peak / peaks[0], 1.2)
        else:
            plain = len(_LISTED.findall(" ".join(file.read_text("utf-8") for file in some).lower()))
            targets.agrees(f"{layout}: uses, less a plain count", abs(uses - plain), 0)
        peaks.append(peak)


def whole_job(given: argparse.Namespace, targets: Targets) -> None:
    """Go from the files to the ranking through the command line, in a run that is made anew."""
    import bertspace as bs

    folder, out = given.folder, given.folder / "run"
    shutil.rmtree(out, ignore_errors=True)
    corpus = [folder / "texts", "--metadata", folder / "years.csv", "--only-words", folder / "words.txt"]
    sample = ["--per-word", given.per_word, "--per", "year", "--model", given.model, "--layers", given.layers]
    disk = [0]

    def embed() -> None:
        with watching_size(out, disk):
            Checkout().command("embed", *corpus, *sample, "--out", out)

    embedding = measured(embed)
    ranking = measured(partial(Checkout().command, "change", out, "--by", "year"))
    print(ranking.answer)
    run = bs.open_run(out)
    print(f"{run.sql('SELECT count(*) FROM tokens').iat[0, 0]:,} pieces were encoded")
    for name, cost in {"embed": embedding, "change": ranking}.items():
        print(f"{name}: {cost.seconds:.0f} s, {cost.peak_bytes / 1e9:.1f} GB of memory")
    print(f"disk: {_size(out) / 1e9:.2f} GB at the end, and at most {max(disk) / 1e9:.2f} GB while it ran")
    targets.at_most("minutes from files to ranking", (embedding.seconds + ranking.seconds) / 60, 60)
    counts = run.sql(
        "SELECT word || ' ' || (metadata ->> 'year'), sum(uses) "
        "FROM corpus_counts JOIN documents USING (document_id) GROUP BY 1"
    )
    found, plain = Counter(dict(counts.values)), Counter(json.loads((folder / "counts.json").read_text()))
    targets.agrees("counts, less plain counts", sum(((found - plain) + (plain - found)).values()), 0)
    ranks = dict(run.sql("SELECT word, rank FROM changed_words").values)
    targets.at_most(f"the rank of {PLANTED}", ranks.get(PLANTED, len(WORDS)), 1)


@contextmanager
def watching_size(folder: Path, sizes: list[int]) -> Iterator[None]:
    """Add the folder's size to `sizes` every few seconds."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(3):
            with suppress(FileNotFoundError):
                sizes.append(_size(folder))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the corpus is, or is to be built")
    parser.add_argument("--sotu", type=Path, help="to build it: a folder of addresses, as YEAR_NAME.txt.gz")
    parser.add_argument("--words", type=int, default=200_000_000)
    parser.add_argument("--speeches", type=int, help="for a trial: so many of each period, and no books")
    parser.add_argument("--megabytes", type=float, default=50, help="of each layout")
    parser.add_argument("--layouts", nargs="*", default=list(LAYOUTS), choices=LAYOUTS, help="none: no scans")
    parser.add_argument("--job", action="store_true", help="also embed the sample and rank the words")
    parser.add_argument("--model", default="google-bert/bert-base-uncased")
    parser.add_argument("--layers", default="9")
    parser.add_argument("--per-word", type=int, default=100)
    given = parser.parse_args()
    targets = Targets()
    if not (given.folder / "counts.json").exists():
        if not given.sotu:
            parser.error(f"{given.folder} has no corpus, and building one needs --sotu")
        build(given.folder, given.sotu, given.words, given.speeches)
    if given.layouts:
        time_scans(given, targets)
    if given.job:
        whole_job(given, targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
