"""Fit a small real table and a large imbalanced one, and print what evolved."""

import time

from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import train_test_split

from skdssgp import BalancedBlockGPClassifier, BoostedGPClassifier
from skdssgp.export import to_text


def report(title, model, X, y):
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    start = time.perf_counter()
    model.fit(X_train, y_train)
    print(f"\n=== {title}: {type(model).__name__}, {time.perf_counter() - start:.1f} s")
    print(f"AUC {roc_auc_score(y_test, model.decision_function(X_test)):.3f}", end=", ")
    print(
        f"balanced accuracy {balanced_accuracy_score(y_test, model.predict(X_test)):.3f}", end=", "
    )
    print(f"{model.n_instructions_} instructions\n\n{to_text(model)}")


print("The first run ever also compiles the kernels, which takes about 15 s.")
X, y = load_breast_cancer(return_X_y=True)
report("Breast cancer, 569 rows", BoostedGPClassifier(max_instructions=8, random_state=0), X, y)

X, y = make_classification(
    500_000, 20, n_informative=4, weights=[0.98], flip_y=0.001, random_state=0
)
model = BalancedBlockGPClassifier(class_weight="balanced", n_jobs=-1, random_state=0)
report("500,000 rows, 2% positive", model, X, y)
