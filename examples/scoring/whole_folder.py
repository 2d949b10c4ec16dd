"""An algorithm as a program that takes a folder, and writes two tasks in the prediction layout.

fundusforge run "python examples/scoring/whole_folder.py {images} {output_dir}" eyes.h5 -o whole-folder
"""

import csv
import sys
from pathlib import Path

import numpy as np
from function import locate, segment
from PIL import Image

images, output = map(Path, sys.argv[1:])
(output / "vessels").mkdir()
with (output / "landmarks.csv").open("w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["image", "disc_x", "disc_y"])
    for path in sorted(images.glob("*.png")):
        image = np.asarray(Image.open(path))
        Image.fromarray(np.uint8(255 * segment(image))).save(output / "vessels" / path.name)
        table.writerow([path.stem, *locate(image)["disc"]])
