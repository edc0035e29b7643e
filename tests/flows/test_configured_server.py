"""With a Prefect server configured, a command goes through its flow."""

import json
import shutil

from outcomes import summary
from processes import PATIENCE, assert_only_loopback, forked, free_port
from reported import flow_run, reporting_to

PROFILE = 'active = "lab"\n[profiles.lab]\nPREFECT_API_URL = "{}"\n'


def in_a_process(folder, *words, status=0, **environment):
    """Prefect reads its settings, and takes hold of standard error, when a process first imports it."""
    with forked(folder, *words, **environment) as one:
        assert one.process.wait(PATIENCE) == status, one.output
    return sorted(one.output.splitlines())


def test_a_command_prints_what_it_does_without_and_its_flow_run_shows_it_all(
    command, prefect_api, own_run, sample_run, tmp_path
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
    progress = {one["description"]: one["data"] for one in found.artifacts if one["type"] == "progress"}
    assert "silhouettes of layer 2" in progress and set(progress.values()) == {100}
    (table,) = [json.loads(one["data"]) for one in found.artifacts if one["key"] == "analyze"]
    shown = {(row["experiment"], row["metric"], row["value"]) for row in table}
    assert len(shown) > 10 and shown <= {row[1:4] for row in summary(sample_run)}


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


def test_ctrl_c_ends_the_flow_run_too(command, prefect_api, own_run, sample_run, tmp_path):
    words = ("analyze", own_run, "--seed", 1, "--reencode", 0)
    with forked(tmp_path, *words, pause="write .*tables/segments", PREFECT_API_URL=prefect_api) as one:
        one.until_paused()
        one.ctrl_c()
        assert one.wait_for_all_to_end() == 1
    assert one.output == "bertspace: interrupted. The same command goes on from here.\n"
    found = flow_run(prefect_api, own_run)
    assert found.run["state_type"] == "CRASHED" and found.tasks[-1] == ("segments", "CRASHED", 1)
    assert summary(own_run) == summary(sample_run)
    assert "kept: centroids." in command(*words).err and summary(own_run) != summary(sample_run)


def test_a_server_that_is_not_there_is_named(command, own_run):
    url = f"http://127.0.0.1:{free_port()}/api"
    with reporting_to(url):
        assert f"PREFECT_API_URL is {url}, and no" in command("analyze", own_run, status=2).err
        assert "tokens" in command("info", own_run).out
