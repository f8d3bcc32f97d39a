"""Tune and compare a classifier of rare events. Then constrain, read and edit a small model."""

from sklearn.datasets import load_diabetes, make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skdssgp import BoostedGPClassifier, DSSGPClassifier
from skdssgp.explain import reasons
from skdssgp.export import to_text

print("The first run ever also compiles the inner loops, which takes some seconds.\n")
print("=== Average precision on 100,000 generated rows, of which 1% are events\n")
X, y = make_classification(200_000, n_informative=5, weights=[0.99], flip_y=0, random_state=0)
X_tune, X_compare, y_tune, y_compare = train_test_split(X, y, test_size=0.5, random_state=0)

pipeline = Pipeline([("scale", StandardScaler()), ("gp", DSSGPClassifier(random_state=0))])
grid = {"gp__difficulty_weight": [0.0, 0.7], "gp__subset_size": [50, 500]}
search = GridSearchCV(pipeline, grid, scoring="average_precision", cv=3)
search.fit(X_tune, y_tune)
print(search.best_params_)

models = {
    "DSSGPClassifier": search.best_estimator_,
    "Logistic regression": LogisticRegression(),
    "Boosted trees": HistGradientBoostingClassifier(random_state=0),
}
for name, model in models.items():
    scores = cross_val_score(model, X_compare, y_compare, scoring="average_precision", cv=3)
    print(f"{name:20} {scores.mean():.2f}")

NAMES = "age sex bmi blood_pressure cholesterol ldl hdl cholesterol_ratio log_triglycerides glucose"
values, progression = load_diabetes(return_X_y=True, scaled=False)
# A list of dicts names its columns, as a pandas or polars frame does.
X = [dict(zip(NAMES.split(), row, strict=True)) for row in values.tolist()]
y = ["worse" if value > 140 else "stable" for value in progression]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

print("\n=== Diabetes in a year: at most 4 terms, and risk may only rise with BMI and pressure\n")
model = BoostedGPClassifier(
    max_terms=4, monotonic_cst={"bmi": 1, "blood_pressure": 1}, random_state=0
)
model.fit(X_train, y_train)
print(to_text(model))
auc = roc_auc_score(y_test, model.decision_function(X_test))
print(f"AUC on new patients: {auc:.2f}")

print("\n=== Reasons, for three new patients\n")
patients = X_test[:3]
risks = model.predict_proba(patients)[:, 1]
for risk, columns in zip(risks, reasons(model, patients, n=2), strict=True):
    causes = " and ".join(column for column in columns if column is not None)
    print(f"risk {risk:4.0%}, raised by {causes or 'nothing'}")

print("\n=== Edited: the first two terms and a rule of our own\n")
terms = [*model.terms_["text"][:2], "blood_pressure > 100"]
model.set_params(terms=terms, max_rounds=0)
model.fit(X_train, y_train)
for weight, text in zip(model.terms_["weight"], model.terms_["text"], strict=True):
    print(f"{weight:+7.3f}  {text}")
auc = roc_auc_score(y_test, model.decision_function(X_test))
print(f"\nAUC on new patients: {auc:.2f}")
