"""What people mistype, and the line that they get back."""

import pytest

from fundusforge import export, gallery, generate


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slips")
    eyes = generate(folder / "My Eyes.h5", 1, seed=0, camera="192x128", workers=1)
    export(eyes, folder / "truth", workers=1)
    return folder


@pytest.fixture(autouse=True)
def _inside_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["generate", "new.h5", "-n", 1, "--profile", "absent"], "absent is neither a file nor"),
        (["score", "truth", "My Eyes.h5", "-o", "swapped"], "the truth comes first"),
        (
            [
                "score",
                "My Eyes.h5",
                "truth/images",
                "-o",
                "photographs",
                "--task",
                "artery_vein",
                "--workers",
                1,
            ],
            "as a photograph does",
        ),
        (["score", "My Eyes.h5", "truth", "-o", "misspelt", "--task", "Vesels"], "Unknown task 'Vesels'"),
        (["verify", "truth"], "Error: `verify` takes an HDF5 dataset"),
        (["demo", "truth"], "truth already exists"),
    ],
)
def test_a_slip_is_explained_in_one_line(cli, arguments, cause):
    done = cli(*arguments)
    assert done.returncode == 2 and cause in done.stderr and done.stderr.count("\n") == 1


def test_names_are_read_in_any_letter_case(cli):
    done = cli("run", "Top-Hat", "My Eyes.h5", "-o", "found", "--task", "VESSELS", "--workers", 1)
    assert done.stdout == "found holds predictions for 1 of 1 photograph\n"
    done = cli("score", "My Eyes.h5", "truth", "-o", "report", "--task", "Artery-Vein", "--workers", 1)
    assert "Arteries and veins" in done.stdout and "Dice" not in done.stdout


def test_a_gallery_takes_a_path_as_text():
    assert (gallery("My Eyes.h5", width_px=64) == gallery("truth", width_px=64)).all()
