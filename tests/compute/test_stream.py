"""A stream of tasks behaves alike in this process and on a cluster."""

import time
from contextlib import closing
from functools import partial
from itertools import count, islice
from pathlib import Path

import pytest
from distributed import LocalCluster
from processes import wait_for

from bertspace import InputError
from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions


@pytest.fixture(scope="module")
def address():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as theirs:
        yield theirs.scheduler_address


@pytest.fixture(params=["this process", "a cluster"])
def cluster(request, address):
    with computing(ComputeOptions(scheduler=address if request.param == "a cluster" else None)) as cluster:
        yield cluster


def square(number):
    """The first ends last, and the negative ones fail."""
    time.sleep(0.1 * (number == 0))
    if number < 0:
        raise InputError(f"bad item {number}")
    return number**2


def test_results_come_in_order_and_few_items_are_made_ahead(cluster):
    items = count()
    with closing(cluster.stream("square", square, items)) as results:
        assert list(islice(results, 30)) == [number**2 for number in range(30)]
    assert next(items) <= 30 + 6
    assert list(cluster.stream("square", square, [])) == []


def test_an_item_arrives_as_it_was_even_if_it_looks_like_a_task(cluster):
    items = [(len, "abc"), ["echo"], {"echo": b"\0"}, "echo"]
    assert list(cluster.stream("echo", lambda item: item, items)) == items


def unreadable():
    yield from (0, 1)
    raise InputError("bad file")


@pytest.mark.parametrize(
    ("items", "error"), [(lambda: [0, 1, -1, -2], "bad item -1"), (unreadable, "bad file")]
)
def test_an_error_comes_in_its_turn(cluster, items, error):
    results = cluster.stream("square", square, items())
    assert [next(results), next(results)] == [0, 1]
    with pytest.raises(InputError, match=error):
        next(results)


def test_no_task_is_running_once_the_stream_is_closed(cluster, tmp_path):
    def work(folder, number):
        (folder / f"{number}.begun").touch()
        time.sleep(0.1 * (number > 0))
        (folder / f"{number}.ended").touch()

    with closing(cluster.stream("work", partial(work, tmp_path), count())) as results:
        next(results)
    assert len(list(tmp_path.glob("*.begun"))) == len(list(tmp_path.glob("*.ended"))) > 0


def test_ctrl_c_in_the_reader_waits_for_no_task(address, tmp_path):
    def work(number):
        (tmp_path / f"{number}.begun").touch()
        try:
            wait_for(lambda: number == 0 or (tmp_path / "released").exists(), seconds=60)
        finally:
            (tmp_path / f"{number}.ended").touch()

    with computing(ComputeOptions(scheduler=address)) as cluster:
        with pytest.raises(KeyboardInterrupt), closing(cluster.stream("work", work, range(2))) as results:
            next(results)
            wait_for((tmp_path / "1.begun").exists)
            raise KeyboardInterrupt
        assert not (tmp_path / "1.ended").exists()
        (tmp_path / "released").touch()
        wait_for((tmp_path / "1.ended").exists)  # or it would hold its worker during the next tests


def test_results_of_a_map_do_not_pile_up_before_a_slow_reader(cluster, tmp_path):
    results = cluster.map("touch", Path.touch, [tmp_path / str(at) for at in range(100)])
    next(results)
    time.sleep(0.5)
    assert len(list(tmp_path.iterdir())) <= 16 and len(list(results)) == 99
