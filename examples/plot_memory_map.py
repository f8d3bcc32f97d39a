"""
Fitting on a memory map
=======================

Rows are read from the file as the subset selection asks for them, so the table may be larger than
memory. This one is kept small, to run quickly.
"""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

from skdssgp import DSSGPClassifier, plot

rng = np.random.default_rng(0)
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    path = Path(folder, "X.npy")
    written = np.lib.format.open_memmap(path, "w+", np.float32, (1_000_000, 40))
    for chunk in np.split(written, 10):
        chunk[:] = rng.standard_normal(chunk.shape, np.float32)
    written.flush()

    X = np.load(path, mmap_mode="r")
    y = X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * rng.standard_normal(len(X)) > 1.5
    DSSGPClassifier(max_blocks=50).fit(X[:1000], y[:1000])  # loads the kernels before measuring
    tracemalloc.start()
    model = DSSGPClassifier(n_runs=2, random_state=0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    print(f"table: {X.nbytes / 1e6:.0f} MB; allocated: {peak / 1e6:.0f} MB")
    tracemalloc.stop()
    print(f"accuracy: {model.score(X, y):.3f}")

plot.hardness(model)
