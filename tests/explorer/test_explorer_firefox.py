"""One short pass through the page in Firefox, by WebDriver BiDi. Playwright cannot drive the system's own."""

import json
import shutil
import subprocess
from functools import partial

import pandas as pd
import processes
import pytest
from exploring import USES
from websockets.sync.client import connect

import bertspace as bs

# It reports nothing, updates nothing, and cannot look up any host.
_QUIET = {
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
}
# It starts no process and builds no page that the test does not use.
_LEAN = {
    "browser.newtab.preload": False,
    "browser.newtabpage.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "ui.prefersReducedMotion": 1,
}
wait_for = partial(processes.wait_for, pause=0.1)  # each look costs Firefox some work
_LISTED = "[...document.querySelectorAll('#lines li')].map((row) => Number(row.dataset.token))"
_PIXELS = """Promise.all([import("/plot.js"), import("/state.js")]).then(
    ([{ pixelOf }, { state }]) => state.shown.map(pixelOf))"""
_ENTER = "\ue007"


class Firefox:
    def __init__(self, socket):
        self.socket, self.errors = socket, []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.tab = self.send("browsingContext.getTree")["contexts"][0]["context"]
        self.send("browsingContext.setViewport", context=self.tab, viewport={"width": 1300, "height": 1000})

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (answer := json.loads(self.socket.recv(120)))["type"] == "event":
            if answer["params"]["level"] == "error":
                self.errors.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def read(self, script):
        expression = f"Promise.resolve({script}).then((value) => JSON.stringify(value ?? null))"
        answer = self.send(
            "script.evaluate", expression=expression, target={"context": self.tab}, awaitPromise=True
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def of(self, selector, part):
        return self.read(f"document.querySelector({json.dumps(selector)})?.{part}")

    def drag(self, *corners):
        first, *rest = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in corners)
        steps = [first, {"type": "pointerDown", "button": 0}, *rest, {"type": "pointerUp", "button": 0}]
        self.send(
            "input.performActions",
            context=self.tab,
            actions=[{"type": "pointer", "id": "mouse", "actions": steps}],
        )

    def click(self, selector):
        box = self.of(selector, "getBoundingClientRect()")
        self.drag((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2))

    def type(self, text):
        steps = [{"type": move, "value": key} for key in text for move in ("keyDown", "keyUp")]
        self.send(
            "input.performActions",
            context=self.tab,
            actions=[{"type": "key", "id": "keys", "actions": steps}],
        )


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("needs Firefox on the PATH")
    profile = tmp_path / "firefox"
    profile.mkdir()
    settings = [
        f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in (_QUIET | _LEAN).items()
    ]
    (profile / "user.js").write_text("\n".join(settings))
    words = [
        program,
        "--headless",
        "--no-remote",
        "--profile",
        profile,
        "--remote-debugging-port",
        "0",
        "about:blank",
    ]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            announced = profile / "WebDriverBiDiServer.json"
            address = json.loads(wait_for(lambda: announced.exists() and announced.read_text()))
            with connect(f"ws://127.0.0.1:{address['ws_port']}/session", proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def test_a_word_is_mapped_filtered_circled_and_labelled(firefox, own_demo):
    run = bs.open_run(own_demo)
    bank = run.sql(USES, word="bank")
    with run.explore(port=0, no_browser=True) as server:
        address = f"{server.url}#word=bank&word=pitch&colour=genre"
        firefox.send("browsingContext.navigate", context=firefox.tab, url=address, wait="complete")
        wait_for(lambda: firefox.read(_LISTED) or firefox.errors)
        assert firefox.errors == []
        firefox.click("[aria-label='Remove pitch']")
        wait_for(lambda: firefox.read(_LISTED) == bank.token_id.tolist())
        wait_for(lambda: firefox.of("#senses", "ariaBusy") != "true")
        firefox.click("#legend [data-key=money]")
        kept = bank[bank.genre != "money"].token_id
        wait_for(lambda: firefox.read(_LISTED) == kept.tolist())

        box = firefox.of("#plot", "getBoundingClientRect()")
        across = pd.Series([box["x"] + x for x, _ in firefox.read(_PIXELS)], kept).sort_values()
        count = across.diff().argmax()  # the points before the widest gap
        left, right = box["left"] + 4, across.iloc[count - 1 : count + 1].mean()
        top, bottom = box["top"] + 38, box["bottom"] - 4
        firefox.drag(
            (left, top), (left + 9, top), (right, top), (right, bottom), (left, bottom), (left, top + 1)
        )
        wait_for(lambda: "circled=" in firefox.read("location.hash"))
        assert firefox.read(_LISTED) == sorted(across.index[:count])
        assert firefox.of("#lines li", "getAttribute('aria-selected')") == "true"
        firefox.click("#label")
        firefox.type(f"river{_ENTER}")
        wait_for(lambda: f"{count} given by you" in firefox.of("#label-state", "textContent"))
        assert firefox.errors == [] and firefox.of("#messages", "textContent") == ""
    assert run.table("given_labels").token_id.sort_values().tolist() == sorted(across.index[:count])
