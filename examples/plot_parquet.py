"""
Fitting on Parquet files
========================

The files are read a batch at a time, so they may be far larger than memory. These are kept small,
to run quickly. All the fraud is in the last of them, which does no harm.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
from sklearn.metrics import PrecisionRecallDisplay

from skdssgp import BoostedGPClassifier
from skdssgp.export import to_text


def payments(n_rows, rng):
    amount = rng.lognormal(3, 1, n_rows).round(2)
    hour = rng.integers(24, size=n_rows)
    channel = rng.choice(["shop", "web", "phone"], n_rows, p=[0.7, 0.25, 0.05])
    logit = -8 + 3 * (amount > 100) + 2 * (hour < 5) + 2.5 * (channel == "web")
    fraud = logit > rng.logistic(size=n_rows)
    return pl.DataFrame({"amount": amount, "hour": hour, "channel": channel, "fraud": fraud})


rng = np.random.default_rng(0)
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    table = payments(2_000_000, rng).sort("fraud")
    for number, part in enumerate(table.iter_slices(500_000)):
        part.write_parquet(Path(folder, f"part-{number}.parquet"))

    events = pl.scan_parquet(Path(folder, "*.parquet"))
    model = BoostedGPClassifier(max_terms=4, class_weight="balanced", random_state=0)
    model.fit(events, "fraud")
    print(to_text(model))
    print(f"{model.predict(events).sum():,} rows are flagged")

new = payments(200_000, rng)
_, ax = plt.subplots(figsize=(5, 4), layout="constrained")
scores = model.decision_function(new)
PrecisionRecallDisplay.from_predictions(new["fraud"], scores, name="model", ax=ax)
