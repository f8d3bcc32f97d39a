"""Fit a constrained model on a real table, read it, explain it, and then fit a large table."""

import time

from sklearn.datasets import load_diabetes, make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from skdssgp import BoostedGPClassifier
from skdssgp.explain import reasons
from skdssgp.export import to_text

print("The first run ever also compiles the kernels, which takes some seconds.\n")
NAMES = "age sex bmi blood_pressure cholesterol ldl hdl cholesterol_ratio log_triglycerides glucose"
values, progression = load_diabetes(return_X_y=True, scaled=False)
# A list of dicts names its columns, as a pandas or polars frame does.
X = [dict(zip(NAMES.split(), row, strict=True)) for row in values.tolist()]
y = ["worse" if value > 140 else "stable" for value in progression]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

print("=== Diabetes after a year: at most 4 terms, and risk may only rise with BMI and pressure\n")
model = BoostedGPClassifier(
    max_terms=4, monotonic_cst={"bmi": 1, "blood_pressure": 1}, random_state=0
).fit(X_train, y_train)
print(to_text(model))
print(f"AUC on new patients: {roc_auc_score(y_test, model.decision_function(X_test)):.2f}")

print("\n=== Reasons, for three new patients\n")
for risk, names in zip(
    model.predict_proba(X_test[:3])[:, 1], reasons(model, X_test[:3], n=2), strict=True
):
    print(f"risk {risk:4.0%}, raised by {' and '.join(filter(None, names)) or 'nothing'}")

print("\n=== Edited: the first two terms and a rule of our own\n")
terms = [*model.terms_["text"][:2], "blood_pressure > 100"]
model.set_params(terms=terms, max_rounds=0).fit(X_train, y_train)
for weight, text in zip(model.terms_["weight"], model.terms_["text"], strict=True):
    print(f"{weight:+7.3f}  {text}")
print(f"\nAUC on new patients: {roc_auc_score(y_test, model.decision_function(X_test)):.2f}")

print("\n=== 500,000 generated rows, 2% positive\n")
X, y = make_classification(600_000, n_informative=4, weights=[0.98], flip_y=0.001, random_state=0)
start = time.perf_counter()
model = BoostedGPClassifier(max_instructions=30, random_state=0).fit(X[:500_000], y[:500_000])
print(f"{time.perf_counter() - start:.1f} s to fit", end=", ")
print(f"AUC on new rows {roc_auc_score(y[500_000:], model.decision_function(X[500_000:])):.2f}")
