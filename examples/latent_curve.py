"""What does one latent direction see? Draws the figure of the regressor's page into latent-curve.png."""

import matplotlib.pyplot as plt
import numpy as np
from eikg import EIKGPolynomialRegressorCV, plot

rng = np.random.default_rng(0)
X = rng.normal(size=(1500, 8))
latent = X @ rng.normal(size=8) / 2
y = np.tanh(latent) + 0.15 * latent**2 + 0.15 * rng.normal(size=1500)

model = EIKGPolynomialRegressorCV(max_degree=8, scoring="r2").fit(X, y)
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.2), layout="constrained")
plot.latent_curve(model, X, y, ax=left).set_title("Eight synthetic features, one latent")
plot.degree_scores(model, ax=right).set_title("Cross-validated score by degree")
figure.savefig("latent-curve.png", dpi=100)
print(f"Selected degree {model.selected_degree_}; wrote latent-curve.png")
