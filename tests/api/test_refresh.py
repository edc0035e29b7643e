"""Results describe themselves, and so a stale one can be named and computed again."""

import json
import re
import shutil

import pytest
from pandas.testing import assert_frame_equal

import bertspace as bs

PLACES = ["river", "city", "money", "muddy", "old", "central"]
FIRST = [
    {"text": f"We saw the {place} bank and the water at {hour}.", "genre": genre}
    for place in PLACES
    for hour, genre in enumerate(["news", "story"])
]
MORE = [{"text": f"The bank by the {place} water was shut.", "genre": "news"} for place in PLACES]


def study(run):
    run.analyze(reencode=0, seed=3, skip=["cosines"])
    run.senses(["bank", "water"], clusters=2, by="genre")
    run.senses("water", clusters=3)
    run.geometry(min_count=2)


def test_refresh_gives_what_the_same_commands_give_on_the_grown_run(tiny, tmp_path, command):
    run = bs.embed(texts=FIRST, model=tiny, out=tmp_path / "run")
    study(run)
    run.compare(bs.embed(texts=FIRST, model=tiny, out=tmp_path / "other"))
    manifest = json.loads((run.path / "tables/geometry.json").read_text())
    assert (manifest["analysis"], manifest["key"]) == ("geometry", "geometry --min-count 2")
    assert manifest["columns"]["geometry"]["value"] == "DOUBLE"
    assert not any(name.startswith(("layer_moments", "repeats")) for name in run.info()["results"])

    run.append(texts=MORE)
    shutil.rmtree(tmp_path / "other")
    stale = run.info()["stale"]
    assert {"senses water --clusters 3", "geometry --min-count 2", "compare other"} < set(stale)
    assert not re.search("[0-9a-f]{12}|moments|repeats", " ".join(stale))
    assert "senses water --clusters 3" in " ".join(repr(run).split())

    assert "Still stale: compare other" in command("refresh", run.path, status=2).err
    assert run.info()["stale"] == ["compare other"]
    expected = run.save(tmp_path / "copy")
    for file in (expected.path / "tables").glob("*.json"):
        if file.stem != "corpus":
            file.unlink()
    study(expected)
    for table in ("summary", "sense_clusters", "sense_shares", "geometry"):
        assert_frame_equal(*(either.sql(f"FROM {table} ORDER BY ALL") for either in (run, expected)))


def test_a_result_is_stale_when_its_source_changes_and_follows_that_source(tiny, tmp_path):
    run = bs.embed(texts=[f"{row['text']} It was late." for row in FIRST], model=tiny, out=tmp_path / "run")
    run.analyze(reencode=2)
    run.analyze(reencode=0, seed=1)
    assert run.info()["stale"] == ["analyze --reencode 2"]
    assert run.refresh().failed == {}
    results = run.info()["results"]
    assert results["reencoding"]["options"]["seed"] == results["segments"]["options"]["seed"] == 1


def test_manifests_of_earlier_releases_are_described_from_their_settings(tiny, tmp_path):
    run = bs.embed(texts=FIRST, model=tiny, out=tmp_path / "run")
    run.analyze(reencode=0, seed=3)
    run.geometry(min_count=2)
    for name in run.info()["results"]:
        file = run.path / f"tables/{name}.json"
        saved = json.loads(file.read_text())
        kept = ("name", "fingerprint", "options", "needs", "parts", "notes", "created")
        file.write_text(json.dumps({key: saved[key] for key in kept} | {"version": "1.1.0"}))
    run.append(texts=MORE)
    assert sorted(run.info()["stale"]) == ["analyze", "geometry"]
    assert run.refresh().failed == {}
    results = run.info()["results"]
    assert (results["segments"]["options"]["seed"], results["geometry"]["options"]["min_count"]) == (3, 2)


def test_a_step_that_would_rest_on_itself_is_refused(tiny):
    from bertspace.analysis.contract import Needs, Step
    from bertspace.analysis.geometry import GEOMETRY
    from bertspace.api.runner import _sources

    run = bs.embed(texts=FIRST, model=tiny)
    run.geometry()
    with pytest.raises(bs.InputError, match="would replace"):
        _sources(run._stored, Step("geometry", "geometry", {}, list, Needs(tables=(GEOMETRY,))))
