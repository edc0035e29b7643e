"""With a Prefect server configured, a command goes through its flow, and a flow reports there."""

import json
import re
import shutil
from pathlib import Path

import pytest
from outcomes import figures, summary
from processes import PATIENCE, assert_only_loopback, forked, free_port
from reported import flow_run, reporting_to

import bertspace as bs
from bertspace.compute import progress
from bertspace.flows.embed import embed

PROFILE = 'active = "lab"\n[profiles.lab]\nPREFECT_API_URL = "{}"\n'


def in_a_process(folder, *words, status=0, **environment):
    """Prefect reads its settings, and takes hold of standard error, when a process first imports it."""
    with forked(folder, *words, **environment) as one:
        assert one.process.wait(PATIENCE) == status, one.output
    return sorted(one.output.splitlines())


def test_a_command_prints_what_it_does_without_and_its_flow_run_shows_it_all(
    command, prefect_api, tiny, own_run, sample_run, tmp_path
):
    for file in own_run.glob("tables/co[hs]*.json"):  # the rest is kept, with a note
        file.unlink()
    twin = shutil.copytree(own_run, tmp_path / "twin")
    through = in_a_process(tmp_path, "analyze", own_run, PREFECT_API_URL=prefect_api)
    direct = command("analyze", twin)
    assert through == sorted((direct.out + direct.err).splitlines())
    assert summary(own_run) == summary(sample_run)
    assert_only_loopback(tmp_path)

    found = flow_run(prefect_api, own_run)
    assert found.run["state_type"] == "COMPLETED"
    assert found.tasks == [(name, "COMPLETED", 1) for name in ("check tables", "cohesion", "cosines")]
    assert "Already computed" in direct.err and set(direct.err.splitlines()) <= set(found.log)
    assert any(line.startswith("silhouettes of layer 2: ") for line in found.log)

    assert found.page.text_content().startswith(f"The run run, made with {tiny}.")
    table = {(row["experiment"], row["metric"]): row["value"] for row in found.table("Headline figures")}
    assert len(table) > 10 and not re.search(r"_|[1-9]\d{4}", str(table))
    for name, metric in (("Cohen's d", "cohens_d"), ("mean silhouette", "mean_silhouette")):
        written = float(table["cohesion", name].replace("−", "-"))
        assert written == pytest.approx(figures(sample_run)[f"cohesion {metric}"], rel=5e-3)


def test_a_profile_configures_a_server_and_bad_input_fails_once_with_the_commands_message(
    command, prefect_api, own_run, tmp_path
):
    (tmp_path / "profiles.toml").write_text(PROFILE.format(prefect_api))
    words = ("senses", own_run, "zebra")
    said = in_a_process(tmp_path, *words, status=2, PREFECT_HOME=tmp_path)
    assert said == command(*words, status=2).err.splitlines() and len(said) == 1
    found = flow_run(prefect_api, own_run).run
    assert (found["state_type"], found["run_count"]) == ("FAILED", 1)
    assert said[0].removeprefix("bertspace: ") in found["state"]["message"]


def test_a_server_that_is_not_there_is_named(command, own_run):
    url = f"http://127.0.0.1:{free_port()}/api"
    with reporting_to(url):
        assert f"PREFECT_API_URL is {url}, and no" in command("analyze", own_run, status=2).err
        assert "tokens" in command("info", own_run).out


def test_more_file_names_than_a_server_takes_as_parameters(command, prefect_api, tiny, tmp_path):
    folder = tmp_path.joinpath(*["letters" * 30] * 3)
    folder.mkdir(parents=True)
    names = [str(folder / f"{number}.txt") for number in range(800)]
    for name in names:
        Path(name).write_text("Dear Sir.")
    assert len("".join(names)) > 512 << 10
    run = tmp_path / "run"
    with reporting_to(prefect_api):
        command("embed", *names, "--out", run, "--model", tiny)
        assert embed(names, str(run), model=tiny) == str(run)  # another corpus would be refused
    assert len(bs.open_run(run).table("documents")) == 800
    found = flow_run(prefect_api, run)
    assert found.run["parameters"]["corpus"] == [*names[:10], "... and 790 more"]
    assert len(found.page.text_content()) < 10_000


def test_a_long_stage_logs_its_rate_and_the_time_left(prefect_api, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_OBSERVER_SECONDS", (0, 0))
    with reporting_to(prefect_api):
        embed(["sample"], str(tmp_path / "run"), model=tiny, limit=8, shard_rows=128)
    *going, last = [line for line in flow_run(prefect_api, tmp_path / "run").log if " pieces in " in line]
    shape = r"encode: (\d+)/(\d+) pieces in [\d:]+, +[\d.]+ pieces/s(, [\d:]+ left)?"
    going = [re.fullmatch(shape, line) for line in going if line.startswith("encode")]
    assert len(going) > 1 and all(int(line[1]) < int(line[2]) and line[3] for line in going)
    assert re.fullmatch(shape, last).groups() == (going[0][2], going[0][2], None)


def test_a_warning_stands_out_in_the_log(prefect_api, tiny, tmp_path, caplog):
    (book := tmp_path / "a.txt").write_text("😀 🎉", encoding="utf-8")
    with reporting_to(prefect_api):
        embed([str(book)], str(tmp_path / "run"), model=tiny)
    of_runs = [record for record in caplog.records if record.name.endswith("_runs")]
    (warning,) = [record.getMessage() for record in of_runs if record.levelname == "WARNING"]
    assert "2 of 2 pieces" in warning


def test_escape_codes_and_markdown_in_names_stay_text(prefect_api, tiny, tmp_path):
    name = "\x1b[31m![x](y)`*a*"
    run, book = tmp_path / name, tmp_path / f"{name}.txt"
    book.write_bytes(
        "The café by the river was shut, and the façade was dark.".encode("cp1252")
    )  # gets a note
    recorded = str(run).replace("\x1b", "\\x1b")
    with reporting_to(prefect_api):
        embed([str(book)], str(run), model=tiny)
        done = flow_run(prefect_api, recorded)
        with pytest.raises(bs.InputError):
            embed([f"{book}.absent"], str(run), model=tiny)
        refused = flow_run(prefect_api, recorded)
    assert done.run["name"] == "\\x1b[31m![x](y)`*a*"
    assert any(done.run["name"] in line for line in done.log[1:])
    assert done.page.xpath("//code")[0].text == done.run["name"] and not done.page.xpath("//img | //a | //em")
    assert recorded in refused.run["state"]["message"] and "Traceback" not in "".join(refused.log)
    for found in (done, refused):
        assert "u001b" not in json.dumps([found.run, found.log, found.artifacts])
