"""The example notebook, in a real kernel that lacks ipywidgets."""

import base64
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

TOUR = Path(__file__).parents[2] / "examples/tour.ipynb"
# Collecting garbage takes a good part of the time that importing PyTorch does.
WITHOUT_WIDGETS = "import gc, sys; gc.set_threshold(100_000); sys.modules['ipywidgets'] = None"
# The stop button sends this signal, here in the middle of the encoding.
INTERRUPTED = """
import os, pathlib, signal, threading, time

def stop():
    while not list(pathlib.Path("stopped/marks").glob("embedding*")):
        time.sleep(0.005)
    os.kill(os.getpid(), signal.SIGINT)

threading.Thread(target=stop).start()
try:
    bs.embed("sample", "stopped", model=MODEL, shard_rows=32)
except KeyboardInterrupt:
    print("stopped, and then", bs.embed("sample", "stopped", model=MODEL, shard_rows=32).verify().problems)
"""


@pytest.fixture(scope="module")
def outputs(tiny, tmp_path_factory):
    """Each code cell's outputs, by its source."""
    notebook = nbformat.reads(TOUR.read_text().replace("google-bert/bert-base-uncased", tiny), 4)
    notebook.cells = [nbformat.v4.new_code_cell(WITHOUT_WIDGETS), *notebook.cells]
    notebook.cells.append(nbformat.v4.new_code_cell(INTERRUPTED))
    NotebookClient(notebook, timeout=900).execute(cwd=tmp_path_factory.mktemp("notebook"))
    return {cell.source: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}


def of(outputs, start):
    (found,) = [one for source, one in outputs.items() if source.startswith(start)]
    return found


def test_a_call_shows_one_bar_and_then_its_value(outputs):
    bar, run = of(outputs, "run = bs.embed")
    assert "100%" in bar.data["text/plain"] and bar.output_type == "display_data"
    assert "<table>" in run.data["text/html"] and "219 sentences" in run.data["text/html"]


def test_all_that_is_printed_is_bertspaces_own_notes(outputs):
    printed = [line for cell in outputs.values() for one in cell for line in one.get("text", "").splitlines()]
    ours = ("Report: ", "Warning: ", "There is no evidence", "Skipped the re-enc", "stopped, and")
    assert [line for line in printed if not line.startswith(ours) and "already stored" not in line] == []
    assert [one.output_type for one in of(outputs, "result = run.analyze")].count("display_data") == 1


def test_results_and_figures_are_drawn(outputs):
    assert "65 occurrences in 2 clusters" in of(outputs, "senses = run")[-1].data["text/html"]
    for start in ("senses.plot", "result.plot"):
        (figure,) = of(outputs, start)
        assert base64.b64decode(figure.data["image/png"]).startswith(b"\x89PNG")


def test_the_explorer_is_framed_in_its_cell(outputs):
    (shown,) = of(outputs, "run.explore")
    assert '<iframe src="http://127.0.0.1:' in shown.data["text/html"]


def test_the_stop_button_ends_a_call_and_the_same_call_finishes_it(outputs):
    assert "stopped, and then []" in "".join(one.get("text", "") for one in outputs[INTERRUPTED])
