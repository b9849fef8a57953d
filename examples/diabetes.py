"""Search the degree on scikit-learn's diabetes table (Efron, Hastie, Johnstone and Tibshirani, 2004)."""

from eikg import EIKGPolynomialRegressorCV, PolynomialPursuitRegressor
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

X, y = load_diabetes(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, random_state=42)

search = EIKGPolynomialRegressorCV(max_degree=6, scoring="r2").fit(X_train, y_train)
print("degree  cross-validated R²")
for degree, score in enumerate(search.cv_scores_, start=1):
    print(f"{degree:6}  {score:.3f}{'  <- selected' if degree == search.selected_degree_ else ''}")
print(f"\nheld-out R², degree search: {search.score(X_test, y_test):.3f}")
pursuit = PolynomialPursuitRegressor().fit(X_train, y_train)
print(f"held-out R², pursuit model: {pursuit.score(X_test, y_test):.3f}")
