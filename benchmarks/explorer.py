"""Times how soon the explorer shows a word, and how smoothly it draws a frequent one, in Chromium.

    python benchmarks/explorer.py RUN [--files 40] [--model NAME] [--layers LIST]

A RUN that does not exist is made first, from shuffled books: 40 files are 10 million tokens.
"""

import argparse
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from shuffled import add_books_option, shuffled_files
from timing import TINY, Targets, chromium

import bertspace as bs

WORDS = """
    SELECT lower(word) AS word, count(*) AS uses FROM words WHERE regexp_full_match(word, '[A-Za-z]+')
    GROUP BY 1 ORDER BY abs(uses - $uses), 1 LIMIT $limit
"""
SHOWN = """(word) => document.title.startsWith(word + ":")
    && [map, plot, lines].every((part) => part.ariaBusy === "false") && lines.children.length"""
PAINTED = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
# Seconds a frame, while each frame does one thing.
FRAMES = """async (what) => {
    const [box, gaps] = [plot.getBoundingClientRect(), []];
    for (let [at, last] = [0, performance.now()]; at < 20; at++) {
        const place = { clientX: box.left + box.width / 2 + 3 * at, clientY: box.top + box.height / 2 };
        if (what === "point") plot.dispatchEvent(new PointerEvent("pointermove", place));
        else plot.dispatchEvent(new KeyboardEvent("keydown", { key: at % 2 ? "ArrowLeft" : "ArrowRight" }));
        await new Promise(requestAnimationFrame);
        gaps.push(-last + (last = performance.now()));
    }
    return gaps.slice(2).reduce((a, b) => a + b) / 18 / 1000;
}"""


def seconds_to_show(page: Page, word: str) -> float:
    """Return the seconds from Enter until the word's map and its sentences are painted."""
    page.fill("#typed", word)
    began = time.perf_counter()
    page.press("#typed", "Enter")
    page.wait_for_function(SHOWN, arg=word)
    page.evaluate(PAINTED)
    return time.perf_counter() - began


def seconds_in_python(run: bs.Run, word: str) -> float:
    began = time.perf_counter()
    run.occurrences(word, vectors=True)
    return time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--files", type=int, default=40)
    parser.add_argument("--model", default=TINY)
    parser.add_argument("--layers", default="last")
    parser.add_argument("--words", type=int, default=10, help="how many rare words to show")
    parser.add_argument(
        "--uses", type=int, nargs=2, default=[1000, 110_000], help="of a rare word and of a frequent one"
    )
    add_books_option(parser)
    given = parser.parse_args()
    targets = Targets()
    if not given.run.exists():
        books = shuffled_files(given.books, given.run.with_name(f"{given.run.name}-books"), given.files)
        bs.embed(books, given.run, model=given.model, layers=given.layers)
    run = bs.open_run(given.run)
    print(f"{run.info()['tokens']:,} tokens of {run.info()['dim']} dimensions")
    rare = run.sql(WORDS, uses=given.uses[0], limit=given.words)
    frequent = run.sql(WORDS, uses=given.uses[1], limit=1)
    with bs.open_run(given.run).explore(port=0, no_browser=True) as server, sync_playwright() as playwright:
        flags = ["--disable-gpu"]
        page = playwright.chromium.launch(executable_path=chromium(), args=flags).new_page()
        page.set_default_timeout(30_000 + 5 * int(frequent.uses[0]))
        began = time.perf_counter()
        page.goto(server.url)
        page.wait_for_selector("#lists table")
        print(f"start page: {time.perf_counter() - began:.2f} s")
        first, *later = map(partial(seconds_to_show, page), rare.word)
        plain = statistics.median(map(partial(seconds_in_python, run), rare.word))
        print(
            f"words of {rare.uses.min():,} to {rare.uses.max():,} uses: the first {first:.2f} s, the others "
            f"{statistics.median(later):.2f} s (at most {max(later):.2f}), which is "
            f"{statistics.median(later) / plain:.1f} times run.occurrences(vectors=True)"
        )
        targets.at_most("the slowest of those words, seconds", max(first, *later), 2)
        few = [page.evaluate(FRAMES, what) for what in ("point", "move")]
        print(f"a word of {frequent.uses[0]:,} uses: {seconds_to_show(page, frequent.word[0]):.2f} s")
        for what, small in zip(("point", "move"), few, strict=True):
            large = page.evaluate(FRAMES, what)
            print(f"{what}: {1 / large:.1f} frames a second, against {1 / small:.1f} with a rare word")
            targets.at_least(f"{what}, frames a second", 1 / large, 24)
        page.screenshot(path=given.run.with_name(f"{given.run.name}.png"))
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
