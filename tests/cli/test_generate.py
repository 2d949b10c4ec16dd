import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import h5py
import pytest

from fundusforge import export, generate, open_dataset, unblind, verify
from fundusforge.datasets.hdf5.arrays import LIBVER, write_arrays
from fundusforge.datasets.hdf5.reader import journal_of
from fundusforge.datasets.hdf5.samples import to_arrays

COUNT = 12
SMALL = ("-n", COUNT, "--camera", "160x128")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    path = tmp_path_factory.mktemp("unbroken") / "a.h5"
    generate(path, COUNT, seed=0, camera="160x128", workers=1)
    return path


def start(*arguments, module="fundusforge"):
    return subprocess.Popen([sys.executable, "-m", module, *map(str, arguments)], start_new_session=True)


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


def test_two_workers_write_the_bytes_that_one_does(unbroken, tmp_path, cli):
    assert cli("generate", tmp_path / "a.h5", *SMALL, "--seed", 0, "--workers", 2).returncode == 0
    assert (tmp_path / "a.h5").read_bytes() == unbroken.read_bytes()


def test_freshly_compiled_loops_write_the_bytes_that_cached_ones_do(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    options = (*SMALL, "--seed", 0, "--population", "diabetic-severe", "--workers", 1)
    for name in ("fresh.h5", "cached.h5"):
        assert start("generate", tmp_path / name, *options).wait() == 0
    assert (tmp_path / "fresh.h5").read_bytes() == (tmp_path / "cached.h5").read_bytes()


def test_an_existing_file_is_kept(unbroken, cli):
    before = unbroken.read_bytes()
    assert "already exists" in cli("generate", unbroken, *SMALL).stderr
    assert "another recipe" in cli("generate", unbroken, *SMALL, "--seed", 1, "--resume").stderr
    assert unbroken.read_bytes() == before


def test_set_fixes_a_parameter(tmp_path, cli):
    options = ("-n", 1, "--camera", "160x128", "--set")
    assert "KEY=VALUE" in cli("generate", tmp_path / "a.h5", *options, "eye.side").stderr
    cli("generate", tmp_path / "a.h5", *options, "disc.diameter_mm = 2.125")
    assert open_dataset(tmp_path / "a.h5")[0].parameters["disc.diameter_mm"] == 2.125


def test_shards_hold_the_same_phantoms(unbroken, tmp_path, cli):
    assert "--seed" in cli("generate", tmp_path / "a.h5", *SMALL, "--shard", "1/2").stderr
    for number in (0, 1):
        cli(
            "generate",
            tmp_path / f"{number}.h5",
            *SMALL,
            "--seed",
            0,
            "--shard",
            f"{number}/2",
            "--workers",
            1,
        )
    cli("import", tmp_path, tmp_path / "merged" / "a.h5", "--workers", 1)
    assert (tmp_path / "merged" / "a.h5").read_bytes() == unbroken.read_bytes()
    assert verify(tmp_path / "0.h5", regenerate=2, workers=1).problems == []


def test_regenerating_finds_a_change_that_checksums_cannot(unbroken, tmp_path, cli):
    path, sample = tmp_path / "a.h5", open_dataset(unbroken)[-1]
    path.write_bytes(unbroken.read_bytes())
    with h5py.File(path, "r+", libver=LIBVER) as file:
        del file["samples"][sample.id]
        write_arrays(file["samples"].create_group(sample.id), {**to_arrays(sample), "image": ~sample.image})
    assert cli("verify", path, "--workers", 1).returncode == 0
    outcome = cli("verify", path, "--regenerate", 2, "--workers", 1)
    assert outcome.returncode == 1
    assert f"{sample.id} differs from its regenerated self in image\n" in outcome.stderr


def test_a_killed_run_resumes_with_the_seed_that_it_drew(tmp_path, cli):
    path = tmp_path / "a.h5"
    with start("generate", path, *SMALL, "--workers", 1) as writer:
        wait_until(journal_of(path).has_parts, writer)
        writer.send_signal(signal.SIGSTOP)
        second = cli("generate", path, *SMALL, "--resume")
        writer.kill()
    assert "Another process is writing" in second.stderr
    assert "unfinished" in cli("info", path).stderr
    seed = journal_of(path).plan()["description"]["seed"]
    assert seed in cli("generate", path, *SMALL, "--resume", "--workers", 1).stdout
    assert verify(path, regenerate=3, workers=1).problems == []


def test_a_blind_copy_and_its_key_are_enough_to_score(tmp_path, cli):
    original = generate(tmp_path / "a.h5", 2, camera="160x128", workers=1)
    key = export(original, tmp_path / "blind", blind=True, workers=1)
    export(unblind(original, key), tmp_path / "answers", workers=1)
    outcome = cli("score", tmp_path / "blind", tmp_path / "answers", "--key", key, "-o", tmp_path / "report")
    assert outcome.returncode == 0
    (private,) = tmp_path.rglob("per_image.csv")
    header, *rows = (line.split(",") for line in private.read_text().splitlines())
    assert [float(row[header.index("vessels_dice")]) for row in rows if row[0] == "answers"] == [1, 1]
    for path in (tmp_path / "report").rglob("*.*"):
        assert original.description["seed"].encode() not in path.read_bytes()


def test_a_dask_cluster_that_loses_a_worker_writes_the_same_bytes(unbroken, tmp_path):
    distributed = pytest.importorskip("distributed")
    path, contact = tmp_path / "a.h5", tmp_path / "scheduler.json"
    loopback = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", contact)
    with ExitStack() as stack:

        def run(*arguments, **options):
            process = stack.enter_context(start(*arguments, **options))
            stack.callback(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
            return process

        scheduler = run("scheduler", "--port", 0, *loopback, module="dask")
        workers = [run("worker", "--no-nanny", "--nthreads", 1, *loopback, module="dask") for _ in range(2)]
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"), scheduler)
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        writer = run("generate", path, *SMALL, "--seed", 0, "--scheduler", address)
        wait_until(journal_of(path).has_parts, writer)
        workers[0].kill()
        assert writer.wait(120) == 0
    assert path.read_bytes() == unbroken.read_bytes()
