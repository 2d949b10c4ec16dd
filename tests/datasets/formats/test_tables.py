import numpy as np
import pytest

from fundusforge import InputError
from fundusforge.datasets.formats.records import centre_landmarks, landmark_row, read_landmarks, read_numbers
from fundusforge.datasets.formats.tables import read_table, write_table


def landmarks(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    found = read_landmarks(table := read_table(tmp_path / "table.csv"))
    table.check()
    return found


@pytest.mark.parametrize(
    "text",
    [
        "image,eye,disc_x,disc_y\na,left,1234.5,20",
        "\ufeffIMAGE;Eye;Disc X;Disc Y\r\na;Left;1234,5;20\r\n",
        "sep=;\nimage;eye;disc_x;disc_y\na;OS;1.234,5;20\n",
        'image,eye,disc_x,disc_y\n"a",L,"1234,5",20\n',
        'image,eye,disc_x,disc_y\na,left,"1,234.5",2e1\n',
        "Name,My results\n\n,image,,eye,disc_x,disc_y,,\n,,,,,,,\n,a,,left,1234.5,20,,\n,,,,,,,\n",
        "disc_y\t disc_x \teye\tfile\n20\t1 234.5\tleft\ta\n",
        "image;eye;disc_x;disc_y\na;left;1234,500;20,000\n",
        ",eye,disc_x,disc_y\na,left,1234.5,20\n",
        ",image,eye,disc_x,disc_y\n0,a,left,1234.5,20\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text, tmp_path):
    ((name, found),) = landmarks(tmp_path, text).items()
    assert (name, found.eye, found.disc.tolist(), found.visible.sum()) == ("a", "left", [1234.5, 20], 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image\tdisc_x\tdisc_y\na\t1,234\t20", "line 2.*decimal or thousands"),
        ("image,disc_x,disc_y\na,12,5,20,5", "line 2.*more cells"),
        ("image,disc_x,disc_y\na,left,20", "line 2: disc_x is 'left'"),
        ("image,disc_x,disc_y\na,1,2\na,3,4", "lines 2 and 3"),
        ("image,disc_x,Disc X\na,1,2", "twice"),
        ("image,disc_x\na,1", "no column disc_y"),
        ("image,eye\na,both", "expected left or right"),
        ("a,1,2", "no header"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        landmarks(tmp_path, text)


def test_values_and_names_survive_writing(tmp_path):
    path, name = tmp_path / "landmarks.csv", '=1+1,"é"'
    write_table(
        path, [landmark_row(name, centre_landmarks(None, (1 / 3, 2.125))), landmark_row("declined", None)]
    )
    assert "\"'=1+1" in path.read_text(encoding="utf-8")
    found = read_landmarks(read_table(path))
    assert found[name].fovea.tolist() == [1 / 3, 2.125] and not found["declined"].visible.any()
    with pytest.raises(InputError, match="exists"):
        write_table(path, [])
    write_table(path, [{"image": "a", "avr": np.float32(0.5)}, {"image": "b", "n": -1}], overwrite=True)
    assert read_numbers(read_table(path), ["n"])["b"] == {"n": -1}
