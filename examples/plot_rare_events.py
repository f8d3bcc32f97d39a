"""
Detecting rare events
=====================

One row in a hundred is positive. The table needs no resampling, and the predicted probabilities
match the true rate. We then choose a threshold that values recall above precision.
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
risk = model.predict_proba(X_test)[:, 1]
print(f"mean probability {risk.mean():.4f}, true rate {y.mean():.4f}")

recall_first = make_scorer(fbeta_score, beta=3)
tuned = TunedThresholdClassifierCV(model, scoring=recall_first, cv=0.25, random_state=0)
tuned.fit(X_train, y_train)
for threshold, classifier in (0.5, model), (tuned.best_threshold_, tuned):
    predicted = classifier.predict(X_test)
    detected = detection_rate(y_test, predicted)
    false_alarms = false_positive_rate(y_test, predicted)
    print(f"threshold {threshold:.2f}: {detected:.0%} detected, {false_alarms:.2%} false alarms")

_, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
PrecisionRecallDisplay.from_estimator(model, X_test, y_test, name="model", ax=left)
CalibrationDisplay.from_estimator(model, X_test, y_test, n_bins=6, name="model", ax=right)
