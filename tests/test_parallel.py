import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fundusforge import InputError
from fundusforge.parallel import RESULTS_AHEAD, ordered_map, threads


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


@pytest.mark.parametrize("workers", [1, 2])
def test_results_come_in_order_whatever_the_function_prints(workers):
    def slow_first(number):
        sys.stdout.write("noise")
        time.sleep(0.1 * (number == 0))
        return number**2

    assert list(ordered_map(slow_first, range(20), workers=workers)) == [n**2 for n in range(20)]


def test_an_exception_keeps_its_type_and_message():
    def fail(number):
        raise InputError(f"bad {number}")

    with pytest.raises(InputError, match="bad 0"):
        list(ordered_map(fail, range(4), workers=2))


def test_workers_stay_few_items_ahead_and_end_with_the_generator(tmp_path):
    def note(number):
        (tmp_path / str(number)).touch()
        return os.getpid(), os.environ["OMP_NUM_THREADS"]

    results = ordered_map(note, range(1000), workers=2)
    pid, threads = next(results)
    time.sleep(0.2)
    results.close()
    assert threads == "1"
    assert len(list(tmp_path.iterdir())) <= 2 * RESULTS_AHEAD
    assert not running(pid)


def test_a_dead_workers_item_is_done_again(tmp_path):
    def die_once(number):
        if number == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    assert list(ordered_map(die_once, range(8), workers=2)) == list(range(8))
    assert (tmp_path / "died").exists()


def test_an_item_that_always_kills_is_an_error():
    with pytest.raises(ChildProcessError, match="exit status 7"):
        list(ordered_map(lambda _: os._exit(7), range(2), workers=2))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_busy_workers_end_with_their_parent(tmp_path, stop):
    program = (
        "import os, signal, time; from fundusforge.parallel import ordered_map\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # a background job inherits it ignored
        "list(ordered_map(lambda _: (os.mkdir(str(os.getpid())), time.sleep(60)), range(9), workers=2))"
    )
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, stderr=subprocess.PIPE) as parent:
        while len(pids := [Path(name).name for name in tmp_path.iterdir()]) < 2 and parent.poll() is None:
            time.sleep(0.02)
        parent.send_signal(stop)
        parent.communicate(timeout=20)  # The workers hold stderr open for as long as they live.
    time.sleep(0.1)
    assert len(pids) == 2
    assert not any(map(running, pids))


def test_no_workers_is_refused():
    with pytest.raises(InputError, match="at least 1"):
        list(ordered_map(abs, [1], workers=0))


@pytest.mark.parametrize("workers", [1, 2])
def test_an_item_gets_one_thread_whatever_opencv_reports(monkeypatch, workers):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("fundusforge.parallel._cores", lambda: 8)
    assert list(ordered_map(lambda _: threads(), range(2), workers=workers)) == [1, 1]
    assert threads() == 8
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert threads() == 3


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_a_cluster_jobs_share_of_the_cores_is_respected():
    program = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "from fundusforge.parallel import _cores; print(_cores())"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"1"


@pytest.mark.filterwarnings("ignore")  # Dask leaves sockets to the collector
def test_a_dask_worker_that_was_started_with_no_limits_uses_one_thread():
    distributed = pytest.importorskip("distributed")
    many = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "2")

    def counts(_):
        import cv2
        import threadpoolctl

        return {
            threads(),
            cv2.getNumThreads(),
            *(pool["num_threads"] for pool in threadpoolctl.threadpool_info()),
        }

    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, env=many, **local) as cluster:
        assert list(ordered_map(counts, range(2), scheduler=cluster.scheduler_address)) == [{1}, {1}]
