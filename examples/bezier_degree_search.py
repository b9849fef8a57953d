"""Which degree do 18 noisy points support? Writes bezier-degrees.png and bezier-degrees.json.

The set-up follows the degree-search example in pytorch-bsf's guide.
"""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from eikg import plot
from eikg.bezier import BezierSpace, Samples, fit
from eikg.model_selection import KFold, select_degree

x = np.linspace(0, 1, 18)
y = np.sin(np.pi * x) + 0.2 * x + 0.1 * np.random.default_rng(17).standard_normal(18)
samples = Samples(np.stack([1 - x, x], axis=1), y)

segment = BezierSpace.simplex(1, degree=1)
search = select_degree(segment, samples, degrees=[1, 2, 3, 5, 9], cv=KFold(n_splits=3, shuffle=True, seed=7))
print(search)
chosen = fit(search.best_space, samples).require_success()
print("controls:", chosen.model.coefficients.ravel())

Path("bezier-degrees.json").write_text(json.dumps(search.to_dict(), indent=2), encoding="utf-8")
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
plot.degree_curves(search, samples, ax=left)
plot.degree_errors(search, ax=right)
figure.savefig("bezier-degrees.png", dpi=100)
