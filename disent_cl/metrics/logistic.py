"""Logistic regression that converges in few steps on wide, correlated codes."""

import numpy as np
import scipy.optimize

from disent_cl import parallel

MAX_ITERATIONS = 300
STRENGTHS = np.logspace(-4, 4, 10)
FOLDS = 5


class Design:
    """Codes in the basis of their principal axes, where L-BFGS can be scaled axis by axis."""

    def __init__(self, codes: np.ndarray, *, penalize_intercept: bool) -> None:
        codes = np.asarray(codes, np.float64)
        self._centre = 0.0 if penalize_intercept else codes.mean(axis=0)
        self._penalize_intercept = penalize_intercept
        shifted = self._shifted(codes)
        if shifted.shape[1] <= len(shifted):
            energy, axes = np.linalg.eigh(shifted.T @ shifted)
        else:
            axes, lengths, _ = np.linalg.svd(shifted.T, full_matrices=False)
            energy = lengths**2
        useful = energy > 1e-13 * energy.max()
        self.energy, self._axes = energy[useful], axes[:, useful]
        self.penalty = np.ones_like(self.energy)
        if not penalize_intercept:
            self.energy, self.penalty = (
                np.append(self.energy, len(codes)),
                np.append(self.penalty, 0),
            )
        self.features = self.project(codes)

    def _shifted(self, codes: np.ndarray) -> np.ndarray:
        shifted = codes - self._centre
        return _with_ones(shifted) if self._penalize_intercept else shifted

    def project(self, codes: np.ndarray) -> np.ndarray:
        """[samples, codes] -> [axes, samples]."""
        features = self._shifted(codes) @ self._axes
        features = features if self._penalize_intercept else _with_ones(features)
        return np.ascontiguousarray(features.T, np.float32)

    def fit(
        self, truth: np.ndarray, c: float, *, softmax: bool, start: np.ndarray | None = None
    ) -> np.ndarray:
        """Minimises |w|²/2 + c·loss: one-hot [classes, samples] -> weights [classes, axes]."""
        kinds, count = truth.shape
        scale = (self.penalty / (c * count) + self.energy / (count * 4 * kinds)) ** -0.5
        targets = truth.astype(np.float32)

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights = flat.reshape(kinds, -1) * scale
            margins = weights.astype(np.float32) @ self.features
            if softmax:
                margins -= margins.max(axis=0)
                chances = np.exp(margins.clip(-60))
                totals = chances.sum(axis=0)
                chances /= totals
                losses = np.log(totals) - np.einsum("kn,kn->n", margins, targets)
            else:
                tails = np.exp(-np.abs(margins).clip(max=60))
                chances = np.where(margins > 0, 1, tails) / (1 + tails)
                losses = (np.log1p(tails) + margins.clip(0) - margins * targets).sum(axis=0)
            decay = weights * self.penalty / c
            value = losses.sum(dtype=np.float64) + np.sum(weights * decay) / 2
            gradient = ((chances - targets) @ self.features.T + decay) * scale
            return value / count, gradient.ravel() / count

        first = np.zeros((kinds, len(scale))) if start is None else start / scale
        options = {"maxiter": MAX_ITERATIONS, "ftol": 1e-6 if softmax else 1e-9, "gtol": 1e-6}
        best = scipy.optimize.minimize(
            objective, first.ravel(), jac=True, method="L-BFGS-B", options=options
        )
        return (best.x.reshape(kinds, -1) * scale).astype(np.float32)


def _with_ones(matrix: np.ndarray) -> np.ndarray:
    return np.column_stack([matrix, np.ones(len(matrix))])


class _Classifier:
    classes_: np.ndarray
    _design: Design
    _weights: np.ndarray

    def _one_hot(self, targets: np.ndarray) -> np.ndarray:
        self.classes_ = np.unique(targets)
        return self.classes_[:, None] == targets

    def margins(self, codes: np.ndarray) -> np.ndarray:
        """[classes, samples]."""
        return self._weights @ self._design.project(codes)

    def predict(self, codes: np.ndarray) -> np.ndarray:
        return self.classes_[self.margins(codes).argmax(axis=0)]


class OneVersusRest(_Classifier):
    """What LogisticRegression() meant when dlib's scores were made: liblinear's model at C = 1."""

    def __init__(self, design: Design, targets: np.ndarray) -> None:
        self._design = design
        self._weights = design.fit(self._one_hot(targets), 1.0, softmax=False)


class CrossValidated(_Classifier):
    """Multinomial, with dlib's ten strengths and five folds. A fold may lack classes."""

    def fit(self, codes: np.ndarray, targets: np.ndarray) -> "CrossValidated":
        truth = self._one_hot(targets)

        def accuracies(held_out: np.ndarray) -> list[float]:
            design = Design(np.delete(codes, held_out, axis=0), penalize_intercept=False)
            features, weights, found = design.project(codes[held_out]), None, []
            for c in STRENGTHS:
                weights = design.fit(
                    np.delete(truth, held_out, axis=1), c, softmax=True, start=weights
                )
                found.append(truth[(weights @ features).argmax(axis=0), held_out].mean())
            return found

        folds = np.array_split(np.arange(len(codes)), min(FOLDS, len(codes)))
        self.C_ = STRENGTHS[np.sum(parallel.solver_map(accuracies, folds), axis=0).argmax()]
        self._design = Design(codes, penalize_intercept=False)
        with parallel.solving():
            self._weights = self._design.fit(truth, self.C_, softmax=True)
        return self
