"""Vessel probability by classifying each pixel's filter responses.

Niemeijer et al. classify by nearest neighbours. A small perceptron on the same kind of features costs
a hundredth of the time.
"""

import warnings
from dataclasses import dataclass

import numpy as np

HIDDEN_UNITS = (48, 16)
EPOCHS = 25


@dataclass(frozen=True)
class PixelClassifier:
    """Three layers of a perceptron. Each matrix is (outputs, inputs + 1), with the bias last."""

    first: np.ndarray
    second: np.ndarray
    third: np.ndarray

    def probability(self, features: np.ndarray) -> np.ndarray:
        """(h, w) float32 from (36, h, w) responses."""
        values = features.reshape(len(features), -1)
        for layer in (self.first, self.second):
            values = layer[:, :-1] @ values
            values += layer[:, -1:]
            np.maximum(values, 0, out=values)
        logits = self.third[:, :-1] @ values + self.third[:, -1:]
        return 0.5 + 0.5 * np.tanh(logits.reshape(features.shape[1:]) / 2)


def fit_classifier(features: np.ndarray, is_vessel: np.ndarray, seed: int) -> PixelClassifier:
    """Fit to (N, 36) responses and (N,) labels."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    spread = features.std(axis=0) + np.float32(1e-6)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # EPOCHS is the budget.
        fitted = MLPClassifier(HIDDEN_UNITS, max_iter=EPOCHS, random_state=seed).fit(
            features / spread, is_vessel
        )
    weights = [fitted.coefs_[0] / spread[:, None], *fitted.coefs_[1:]]
    layers = zip(weights, fitted.intercepts_, strict=True)
    return PixelClassifier(*(np.column_stack([matrix.T, bias]).astype(np.float32) for matrix, bias in layers))
