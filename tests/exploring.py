"""The explorer's page, as a test reads and works it."""

from contextlib import contextmanager
from urllib.parse import urljoin

import numpy as np
from playwright.sync_api import expect

from bertspace import open_run

expect.set_options(timeout=60_000)

# What Bokeh has been given to draw, by token.
_DRAWN = """async () => {
    const [{ layers }, { state }] = await Promise.all([import("./plot.js"), import("./state.js")]);
    return layers.flatMap(({ source, glyph, places }) => places.map((place, at) => [
        state.uses.tokens[place], source.data.x[at], source.data.y[at],
        glyph.fill_color.value, glyph.marker.value,
    ]));
}"""
_PIXEL = """async (token) => {
    const [{ pixelOf }, { state }] = await Promise.all([import("./plot.js"), import("./state.js")]);
    const [[x, y], box] = [pixelOf(state.uses.tokens.indexOf(token)), plot.getBoundingClientRect()];
    return [box.left + x, box.top + y];
}"""
USES = """
    SELECT words.token_start AS token_id, text, metadata ->> 'genre' AS genre,
        (metadata ->> 'year')::INT AS year
    FROM words JOIN sentences USING (sentence_id) JOIN documents USING (document_id)
    WHERE lower(word) = $word ORDER BY 1
"""


class Tab:
    def __init__(self, page, url):
        self.page, self.url = page, url

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def open(self, address):
        """The first address has the secret, and the later ones are a view's own."""
        home = self.url if self.page.url == "about:blank" else urljoin(self.url, "/")
        self.page.goto(f"{home}#{address}")
        return self.settled() if address else self

    def settled(self):
        self.page.wait_for_function("""() => [map, plot, lines].every((part) => part.ariaBusy === "false")""")
        return self

    def listed(self):
        self.settled()
        return self["#lines li"].evaluate_all("(rows) => rows.map((row) => Number(row.dataset.token))")

    def points(self):
        """In the order of their tokens."""
        return np.array([point[1:3] for point in self.drawn().values()])

    def drawn(self):
        return {point[0]: point for point in sorted(self.settled().page.evaluate(_DRAWN))}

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
def tab_on(browser, url, width=1300):
    """It must log no error, open no dialog, and ask nothing of any other server."""
    context, troubles = browser.new_context(viewport={"width": width, "height": 850}), []
    page = context.new_page()
    page.set_default_timeout(60_000)
    own = (urljoin(url, "/"), "data:", "blob:")
    page.on("request", lambda request: request.url.startswith(own) or troubles.append(request.url))
    page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
    page.on("pageerror", lambda error: error.name == "Error" or troubles.append(error.stack))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    try:
        yield Tab(page, url)
    finally:
        context.close()
    assert troubles == []


@contextmanager
def exploring(browser, run, width=1300):
    with open_run(run).explore(port=0, no_browser=True) as server, tab_on(browser, server.url, width) as tab:
        yield tab
