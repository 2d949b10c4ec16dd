import os
import random
import signal
import subprocess
import sys
import time

from fundusforge import open_dataset
from fundusforge.datasets.hdf5.reader import journal_of

PROGRAM = """
import sys
import numpy as np
from fundusforge import Dataset, Sample, Truth, write_dataset

class Noise(Dataset):
    ids = [f"noise-{index}" for index in range(400)]

    def sample(self, index):
        image = np.random.default_rng(index).integers(256, size=(150, 200, 3), dtype=np.uint8)
        return Sample(self.ids[index], image, Truth(vessels=image[..., 0] > 200))

write_dataset(sys.argv[1], Noise(), resume=True, workers=int(sys.argv[2]))
"""


def start(path, workers):
    command = [sys.executable, "-c", PROGRAM, path, str(workers)]
    return subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL)


def test_twenty_kills_each_followed_by_resume_give_the_unbroken_file(tmp_path):
    assert start(tmp_path / "unbroken.h5", 1).wait() == 0
    path, rng, kept = tmp_path / "killed.h5", random.Random(0), set()
    folder = journal_of(path).folder
    for number in range(20):
        with start(path, workers=2 if number % 5 == 4 else 1) as writer:
            while len(list(folder.glob("*.part"))) <= len(kept) and writer.poll() is None:
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.01))
            if writer.poll() is None:
                os.killpg(writer.pid, signal.SIGINT if number % 3 == 2 else signal.SIGKILL)
        if path.exists():  # This test was held up for so long that the writer finished.
            break
        survivors = {(part.name, part.stat().st_mtime_ns) for part in folder.glob("*.part")}
        assert survivors > kept
        kept = survivors
    assert kept
    assert start(path, 2).wait() == 0
    assert len(open_dataset(path)) == 400
    assert path.read_bytes() == (tmp_path / "unbroken.h5").read_bytes()
    assert not folder.exists()
