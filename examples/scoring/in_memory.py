"""Scoring from Python, with no files.

python examples/scoring/in_memory.py eyes.h5
"""

import sys

from function import segment

import fundusforge

dataset = fundusforge.open_dataset(sys.argv[1])
predictions = {sample.id: fundusforge.Prediction(vessels=segment(sample.image)) for sample in dataset}
scores = fundusforge.score(dataset, {"dark lines": predictions}, workers=1)
print(f"Mean Dice {scores.mean('vessels_dice'):.3f}, pooled {scores.mean('pooled_vessels_dice'):.3f}")
