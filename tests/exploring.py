"""The explorer's page, as a test reads and works it."""

import json
from contextlib import contextmanager
from urllib.parse import urljoin

import numpy as np
from playwright.sync_api import expect

expect.set_options(timeout=60_000)

# Playwright would ask at every frame, which keeps the browser drawing.
_POLL_MS = 50
# What Bokeh has been given to draw, by token.
_DRAWN = """async () => {
    const [{ layers }, { state }] = await Promise.all([import("./plot.js"), import("./state.js")]);
    return JSON.stringify(layers.flatMap(({ source, glyph, places }) => places.map((place, at) => [
        state.uses.tokens[place], source.data.x[at], source.data.y[at],
        glyph.fill_color.value, glyph.marker.value,
    ])));
}"""
_PIXEL = """async (token) => {
    const [{ pixelOf }, { state }] = await Promise.all([import("./plot.js"), import("./state.js")]);
    const [[x, y], box] = [pixelOf(state.uses.tokens.indexOf(token)), plot.getBoundingClientRect()];
    return [box.left + x, box.top + y];
}"""
# The page hears of a new address a moment later, and until then looks settled.
_GO = """(hash) => new Promise((resolve) => {
    if (location.hash.slice(1) === hash) return resolve();
    addEventListener("hashchange", () => resolve(), { once: true });
    location.hash = hash;
})"""
USES = """
    SELECT words.token_start AS token_id, text, metadata ->> 'genre' AS genre,
        (metadata ->> 'year')::INT AS year
    FROM words JOIN sentences USING (sentence_id) JOIN documents USING (document_id)
    WHERE lower(word) = $word ORDER BY 1
"""


class Tab:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.homes = []

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def visit(self, url):
        """Loads the page of this explorer, or of another. That costs less than a new tab."""
        self.homes.append(urljoin(url, "/"))
        self.page.goto(url)
        return self

    def open(self, address):
        """Shows a view of the tab's own explorer, and loads the page only if it is not there."""
        if self.page.url.startswith(urljoin(self.url, "/")):
            self.page.evaluate(_GO, address)
        else:
            self.visit(f"{self.url}#{address}")
        return self.settled() if address else self

    def until(self, condition, argument=None):
        self.page.wait_for_function(condition, arg=argument, polling=_POLL_MS)
        return self

    def settled(self):
        return self.until("""() => [map, plot, lines].every((part) => part.ariaBusy === "false")""")

    def address(self):
        return self.page.evaluate("location.hash.slice(1)")

    def listed(self):
        self.settled()
        return self["#lines li"].evaluate_all("(rows) => rows.map((row) => Number(row.dataset.token))")

    def points(self):
        """In the order of their tokens."""
        return np.array([point[1:3] for point in self.drawn().values()])

    def drawn(self):
        return {point[0]: point for point in sorted(json.loads(self.settled().page.evaluate(_DRAWN)))}

    def pixel(self, token):
        return self.page.evaluate(_PIXEL, int(token))

    def row(self, token):
        return self[f'#lines li[data-token="{token}"]']

    def circle(self, left, top, right, bottom):
        mouse = self.page.mouse
        mouse.move(left, top)
        mouse.down()
        for corner in ((right, top), (right, bottom), (left, bottom), (left, top + 1)):
            mouse.move(*corner, steps=3)
        mouse.up()

    def label(self, tokens, label):
        for token in tokens:
            self.row(token).locator(".tick").click()
        self["#label"].fill(label)
        self["#label"].press("Enter")
        for token in tokens:
            expect(self.row(token).locator(".fields > span").first).to_have_text(label)

    def download(self, button):
        with self.page.expect_download() as download:
            self[button].click()
        return download.value


@contextmanager
def tab_on(browser, url):
    """It must log no error, open no dialog, and ask nothing of any other server."""
    context = browser.new_context(viewport={"width": 1300, "height": 850}, reduced_motion="reduce")
    page = context.new_page()
    tab, troubles = Tab(page, url), []
    page.set_default_timeout(60_000)

    def check(request):
        if not request.url.startswith((*tab.homes, "data:", "blob:")):
            troubles.append(request.url)

    page.on("request", check)
    page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
    page.on("pageerror", lambda error: error.name == "Error" or troubles.append(error.stack))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    try:
        yield tab
    finally:
        context.close()
    assert troubles == []
