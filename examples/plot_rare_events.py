"""
Detecting rare events
=====================

One row in a hundred is positive. The hard rows that the strategy draws show enough of them, and
weights bring the probabilities back to the true rate. The threshold is then chosen by what errors
cost.
"""

import matplotlib.pyplot as plt
from sklearn.calibration import CalibrationDisplay
from sklearn.datasets import make_classification
from sklearn.metrics import PrecisionRecallDisplay, fbeta_score, make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split

from skdssgp import DSSGPClassifier
from skdssgp.metrics import detection_rate, false_positive_rate

X, y = make_classification(200_000, n_informative=4, weights=[0.99], flip_y=0, random_state=1)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
model = DSSGPClassifier(n_jobs=-1, random_state=0).fit(X_train, y_train)
print(f"mean probability {model.predict_proba(X_test)[:, 1].mean():.4f}, true rate {y.mean():.4f}")

recall_first = make_scorer(fbeta_score, beta=3)
tuned = TunedThresholdClassifierCV(model, scoring=recall_first, cv=0.25, random_state=0)
tuned.fit(X_train, y_train)
for threshold, predicted in (
    (0.5, model.predict(X_test)),
    (tuned.best_threshold_, tuned.predict(X_test)),
):
    rates = detection_rate(y_test, predicted), false_positive_rate(y_test, predicted)
    print("threshold {:.2f}: {:.0%} detected, {:.2%} false alarms".format(threshold, *rates))

_, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
PrecisionRecallDisplay.from_estimator(model, X_test, y_test, name="model", ax=left)
CalibrationDisplay.from_estimator(model, X_test, y_test, n_bins=6, name="model", ax=right)
