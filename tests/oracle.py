"""The model in plain NumPy: a full SVD per stage, and one fit per fold."""

from types import SimpleNamespace

import numpy as np

EPS = np.finfo(float).eps


def standardise(values, weights, centre, scale):
    mean = np.average(values, axis=0, weights=weights)
    spread = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))
    return mean * centre, np.where(spread > 0, spread, 1) if scale else np.ones_like(spread)


def ridge(columns, target, weights, alpha, intercept, rcond):
    mean, level = (np.average(v, axis=0, weights=weights) * intercept for v in (columns, target))
    root = np.sqrt(weights)
    u, s, vt = np.linalg.svd((columns - mean) * root[:, None], full_matrices=False)
    kept = s > s[0] * (EPS * max(columns.shape) if rcond is None else rcond)
    coefficients = vt[kept].T @ (
        s[kept] / (s[kept] ** 2 + alpha) * (u[:, kept].T @ ((target - level) * root))
    )
    return SimpleNamespace(
        coefficients=coefficients,
        intercept=level - mean @ coefficients,
        rank=kept.sum(),
        singular_values=s,
        condition=s[0] / s[kept][-1],
    )


class Oracle:
    def __init__(
        self,
        degree=2,
        regularization="none",
        alpha_ridge=1e-8,
        fit_intercept=True,
        scale=True,
        scale_y=False,
        normalize_latent=True,
        lstsq_rcond=None,
        extrapolation="bounded",
    ):
        vars(self).update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X, y, sample_weight=None):
        w = np.ones(len(y)) if sample_weight is None else sample_weight
        X, y, w = X[w > 0], y[w > 0], w[w > 0]
        centre = self.fit_intercept
        options = (w, self.alpha_ridge * (self.regularization == "ridge"), centre, self.lstsq_rcond)
        self.x_units = standardise(X, w, centre and self.scale, self.scale)
        self.y_units = standardise(y, w, centre and self.scale_y, self.scale_y)
        target = (y - self.y_units[0]) / self.y_units[1]
        self.first = ridge((X - self.x_units[0]) / self.x_units[1], target, *options)
        self.z_units = standardise(self.z(X), w, centre and self.normalize_latent, self.normalize_latent)
        self.second = ridge(self.powers(X), target, *options)

        unexplained = np.sum(w * (y - self.raw(X)) ** 2) / np.sum(w * (y - np.average(y, weights=w)) ** 2)
        if max(w.sum(), len(w)) <= 2 * (self.first.rank + self.second.rank):
            unexplained = 1
        margin = 0.1 * np.ptp(y) / np.sqrt(max(unexplained, 1e-300))
        self.band = (y.min() - margin, y.max() + margin)
        return self

    def z(self, X):
        return (X - self.x_units[0]) / self.x_units[1] @ self.first.coefficients + self.first.intercept

    def powers(self, X):
        return ((self.z(X) - self.z_units[0]) / self.z_units[1])[:, None] ** np.arange(1, self.degree + 1)

    def linear(self, X):
        return self.z(X) * self.y_units[1] + self.y_units[0]

    def raw(self, X):
        return (self.powers(X) @ self.second.coefficients + self.second.intercept) * self.y_units[
            1
        ] + self.y_units[0]

    def clamp(self, values, linear):
        if self.extrapolation == "polynomial":
            return values
        return np.clip(values, np.minimum(self.band[0], linear), np.maximum(self.band[1], linear))

    def predict(self, X):
        return self.clamp(self.raw(X), self.linear(X))


def splits(rows, count, seed=None):
    order = np.arange(rows) if seed is None else np.random.default_rng(seed).permutation(rows)
    return [(np.setdiff1d(order, test), test) for test in np.array_split(order, count)]


def score(scoring, y, predicted, weights):
    mse = np.average((y - predicted) ** 2, weights=weights)
    if scoring == "r2":
        return 1 - mse / np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    if scoring == "neg_mean_absolute_error":
        return -np.average(np.abs(y - predicted), weights=weights)
    return -np.sqrt(mse) if scoring == "neg_root_mean_squared_error" else -mse


def cross_validate(make, X, y, folds, weights=None, scoring="neg_mean_squared_error"):
    """The fold scores and the out-of-fold values of the estimator that `make` gives."""
    weights = np.ones(len(y)) if weights is None else weights
    scores, total, count = [], np.zeros(len(y)), np.zeros(len(y))
    for train, test in folds:
        predicted = make().fit(X[train], y[train], weights[train]).predict(X[test])
        scores.append(score(scoring, y[test], predicted, weights[test]))
        np.add.at(total, test, predicted)
        np.add.at(count, test, 1)
    return scores, total / np.where(count, count, np.nan)


def sample(rows=200, columns=3, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    z = 1 + X @ rng.uniform(0.5, 1.5, columns) / np.sqrt(columns)
    return X, z + 0.3 * z**2 + noise * rng.normal(size=rows)
