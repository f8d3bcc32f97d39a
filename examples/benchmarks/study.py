"""The study of Curry, Lichodzijewski and Heywood (2007), as published and with our defaults.

Each finished run is appended to study.jsonl, so the same command resumes where it stopped.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from common import ESTIMATORS, TITLES, as_array, command_line, lightgbm, load, seconds, write_table
from joblib import Parallel, delayed
from tqdm import tqdm

from skdssgp.metrics import detection_rate, false_positive_rate

ALGORITHMS = dict(zip(("RSS-DSS", "Balanced block", "Cascade"), ESTIMATORS, strict=False))
MEASURES = {
    "training_error": "Training error",
    "test_error": "Test error",
    "detection_rate": "Detection rate",
    "false_positive_rate": "False positive rate",
    "time": "Time",
}
NAMES = "adult", "census", "shuttle", "kdd99"


def one_run(data, name, algorithm, setting, seed):
    X, y, X_test, y_test = data
    kind = ALGORITHMS[algorithm]
    if setting == "as published":
        model = kind.as_published(block_size=5000 if name == "kdd99" else 1000, random_state=seed)
    else:
        model = kind(n_runs=1 if algorithm == "Cascade" else 4, random_state=seed)
    time = seconds(model.fit, X, y)
    predicted = model.predict(X_test)
    # The paper takes the larger class as the positive one.
    majority = bool(y.mean() > 0.5)
    return {
        "key": [name, algorithm, setting, seed],
        "training_error": 100 - 100 * model.score(X, y),
        "test_error": 100 * np.mean(predicted != y_test),
        "detection_rate": 100 * detection_rate(y_test, predicted, pos_label=majority),
        "false_positive_rate": 100 * false_positive_rate(y_test, predicted, pos_label=majority),
        "time": time,
        "degenerate": bool(model.runs_["degenerate"][model.runs_["kept"]][-1]),
    }


def as_arrays(X, y, X_test, y_test):
    both = as_array(pd.concat([X, X_test]))
    return both[: len(X)], y, both[len(X) :], y_test


def read_log(path):
    """The finished runs; a line that was cut off is dropped."""
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    whole = [line for line in lines if line.endswith("\n")]
    if whole != lines:
        path.write_text("".join(whole))
    return [json.loads(line) for line in whole]


def run_missing(arguments, name, log):
    done = {tuple(run["key"]) for run in read_log(log)}
    keys = [
        (name, algorithm, setting, seed)
        for algorithm in ALGORITHMS
        for setting in ("as published", "defaults")
        for seed in range(arguments.cascade_seeds if algorithm == "Cascade" else arguments.seeds)
    ]
    if not (missing := [key for key in keys if key not in done]):
        return
    frames = load(arguments.data, name)
    arrays = as_arrays(*frames)
    ESTIMATORS[0](max_blocks=10).fit(*arrays[:2])  # compiles
    # The peer is timed as the runs are: as many at once as there are jobs.
    parallel = Parallel(arguments.jobs, prefer="threads", return_as="generator")
    peer = np.median(
        list(parallel(delayed(seconds)(lightgbm().fit, *arrays[:2]) for _ in range(4)))
    )
    jobs = (
        delayed(one_run)(arrays if key[2] == "as published" else frames, *key) for key in missing
    )
    for run in tqdm(parallel(jobs), TITLES[name], len(keys), initial=len(keys) - len(missing)):
        with log.open("a") as file:
            print(json.dumps(run | {"time": run["time"] / peer}), file=file)


def summary(name, runs, paper):
    for algorithm in ALGORITHMS:
        published = paper.loc[name, algorithm]
        yield [
            algorithm,
            "paper",
            *(published.get(m, "") for m in MEASURES),
            published["degenerate"],
        ]
        for setting in "as published", "defaults":
            own = pd.DataFrame(
                [run for run in runs if run["key"][:3] == [name, algorithm, setting]]
            )
            quartiles = (own[measure].quantile([0.25, 0.5, 0.75]) for measure in MEASURES)
            cells = [" / ".join(f"{q:.2f}" for q in three) for three in quartiles]
            yield ["", setting, *cells, f"{own['degenerate'].sum()} of {len(own)}"]


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--cascade-seeds", type=int, default=4)
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    log = arguments.out / "study.jsonl"
    paper = pd.read_csv(
        Path(__file__).with_name("paper.csv"), index_col=[0, 1], keep_default_na=False
    )
    for name in NAMES:
        run_missing(arguments, name, log)
        header = ["", "", *MEASURES.values(), "Degenerate"]
        write_table(
            arguments.out / f"study_{name}.csv", header, list(summary(name, read_log(log), paper))
        )
