import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
from filelock import FileLock

from fundusforge import InputError, export, open_dataset, show, unblind, write_dataset
from fundusforge.datasets.export import blinding
from fundusforge.datasets.formats import outputs
from fundusforge.datasets.formats.outputs import new_report, refuse_existing, refuse_report, starts_with


def report(folder, overwrite=False, command="score", inputs=(), **files):
    with new_report(folder, command, overwrite=overwrite, inputs=inputs) as stage:
        for name, text in files.items():
            (stage / name).write_text(text)


def texts(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != outputs.MANIFEST}


def test_an_input_is_never_replaced_under_any_name(tmp_path, toys):
    write_dataset(path := tmp_path / "a.h5", toys(), workers=1)
    (tmp_path / "link.h5").symlink_to(path)
    before = path.read_bytes()
    for source in (open_dataset(path), open_dataset(tmp_path / "link.h5")[:2]):
        with pytest.raises(InputError, match="is an input"):
            write_dataset(path, source, overwrite=True)
    with pytest.raises(InputError, match="is an input"):
        refuse_existing(path, True, inputs=[None, "hrf", [str(tmp_path / "." / "a.h5")]])
    assert path.read_bytes() == before


def test_only_a_commands_own_kind_of_file_is_replaced(tmp_path, toys):
    export(toys(), tmp_path / "out", workers=1)
    photograph, table = tmp_path / "out/images/toy-0.png", tmp_path / "out/landmarks.csv"
    for replace in (
        lambda: show(toys(), photograph, overwrite=True),
        lambda: write_dataset(table, toys(), overwrite=True),
        lambda: refuse_existing(table, True, ours=starts_with("image,status")),
    ):
        with pytest.raises(InputError, match="not as this command wrote it"):
            replace()
    for count in (1, 2):
        show(toys(), tmp_path / "sheet.png", count=count, overwrite=True)
    refuse_existing(table, True, ours=starts_with("image,eye"))


def test_a_report_replaces_its_own_files_and_leaves_the_users(tmp_path):
    (tmp_path / "notes").write_text("mine")
    report(tmp_path, page="1", stale="1")
    with pytest.raises(InputError, match="pass --overwrite"):
        report(tmp_path, page="2")
    report(tmp_path, True, page="2")
    for attempt in (
        lambda: report(tmp_path, True, notes="3"),
        lambda: report(tmp_path, True, command="stress", page="3"),
        lambda: report(tmp_path, True, inputs=tmp_path / "page", page="3"),
    ):
        with pytest.raises(InputError):
            attempt()
    assert texts(tmp_path) == {"notes": "mine", "page": "2"}
    (tmp_path / "page").write_text("edited")
    with pytest.raises(InputError, match="not as this command wrote it"):
        refuse_report(tmp_path, "score", ["page"], overwrite=True)


def test_a_manifest_cannot_lead_out_of_its_folder(tmp_path):
    (tmp_path / "notes").write_text("mine")
    report(tmp_path / "out", page="mine")
    manifest = tmp_path / "out" / outputs.MANIFEST
    manifest.write_text(
        json.dumps({"score": {"../notes": json.loads(manifest.read_text())["score"]["page"]}})
    )
    report(tmp_path / "out", True, other="1")
    assert (tmp_path / "notes").exists()


@pytest.mark.parametrize("exists", [False, True])
def test_a_killed_export_does_not_block_its_retry(tmp_path, toys, exists):
    folder = tmp_path / "out"
    if exists:
        folder.mkdir()
    program = (
        "import os, sys; from fundusforge.datasets.formats.outputs import new_folder\n"
        "with new_folder(sys.argv[1]) as stage: (stage / 'half.png').touch(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", program, folder]).returncode == 9
    export(toys(), folder, workers=1)
    assert len(open_dataset(folder)) == 4
    assert not [*tmp_path.rglob(".*"), *tmp_path.rglob("half.png")]


@pytest.mark.parametrize("folders", [("out", "out"), ("one", "other")])
def test_of_two_blind_exports_at_once_one_wins_and_the_key_fits_it(tmp_path, toys, monkeypatch, folders):
    together, new_key = Barrier(2), blinding.new_key
    monkeypatch.setattr(blinding, "new_key", lambda dataset: (together.wait(10), new_key(dataset))[1])

    def attempt(name):
        try:
            return export(toys(), tmp_path / name, blind=True, key=tmp_path / "key.json", workers=1) and name
        except InputError:
            return None

    with ThreadPoolExecutor(2) as pool:
        (winner,) = filter(None, pool.map(attempt, folders))
    assert list(unblind(toys(), tmp_path / "key.json").ids) == list(open_dataset(tmp_path / winner).ids)
    assert {path.name for path in tmp_path.iterdir()} == {winner, "key.json"}


def test_a_name_that_is_taken_at_the_last_moment_is_kept(tmp_path, monkeypatch):
    fsync = os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (fsync(file), (tmp_path / "a").write_text("first")))
    with pytest.raises(InputError, match="already exists"), outputs.new_file(tmp_path / "a") as path:
        path.write_text("second")
    assert texts(tmp_path) == {"a": "first"}


def test_no_lock_is_deleted_while_it_is_held(tmp_path, toys, monkeypatch):
    """As on Windows, where that fails."""
    locks, unlink = [], Path.unlink

    def noted(*arguments, **options):
        locks.append(FileLock(*arguments, **options))
        return locks[-1]

    def strict(path, **options):
        if any(lock.is_locked and Path(lock.lock_file) == path for lock in locks):
            raise PermissionError(path)
        unlink(path, **options)

    monkeypatch.setattr(outputs, "FileLock", noted)
    monkeypatch.setattr(Path, "unlink", strict)
    write_dataset(tmp_path / "a.h5", toys(), workers=1)
    assert locks and list(tmp_path.iterdir()) == [tmp_path / "a.h5"]
