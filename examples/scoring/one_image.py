"""An algorithm as a program that takes one photograph. It could be written in any language.

fundusforge run "python examples/scoring/one_image.py {image} {output}" eyes.h5 -o one-image
"""

import sys

import numpy as np
from function import segment
from PIL import Image

image, output = sys.argv[1:]
Image.fromarray(segment(np.asarray(Image.open(image))) >= 0.5).save(output)
