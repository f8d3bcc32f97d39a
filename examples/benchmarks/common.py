"""What the benchmark scripts share: the data protocol, timing, and writing tables."""

import argparse
import csv
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from skdssgp import (
    BalancedBlockGPClassifier,
    BoostedGPClassifier,
    CascadeGPClassifier,
    DSSGPClassifier,
)

TITLES = {
    "adult": "Adult",
    "census": "Census",
    "shuttle": "Shuttle",
    "kdd99": "KDD'99",
    "thyroid": "Thyroid",
}
ESTIMATORS = DSSGPClassifier, BalancedBlockGPClassifier, CascadeGPClassifier, BoostedGPClassifier

warnings.filterwarnings("ignore", "The fitted model predicts only one class")


def command_line(description: str, data: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument(
            "data", type=Path, help="folder of NAME-train.csv.gz and NAME-test.csv.gz"
        )
    parser.add_argument("--out", type=Path, default=Path("results"), help="folder for the results")
    return parser


def load(folder: Path, name: str, binary: bool = True, complete: bool = True) -> tuple:
    """X_train, y_train, X_test, y_test. The binary task is "not the ordinary label"."""
    parts, ordinary = [], "normal" if name == "kdd99" else None
    for split in "train", "test":
        frame = pd.read_csv(
            folder / f"{name}-{split}.csv.gz", keep_default_na=False, na_values=[""]
        )
        frame = frame.drop(columns=["attack", "instance_weight"], errors="ignore")
        frame = frame.dropna() if complete else frame
        labels = frame.pop("label")
        ordinary = labels.mode()[0] if ordinary is None else ordinary
        parts += [frame, (labels != ordinary if binary else labels).to_numpy()]
    return tuple(parts)


def text_columns(X: pd.DataFrame) -> list[str]:
    return [name for name in X if X[name].dtype.kind not in "biuf"]


def as_array(X: pd.DataFrame) -> np.ndarray:
    """float32, with categories as integer codes: the form in which times are compared."""
    codes = {name: X[name].factorize(sort=True)[0] for name in text_columns(X)}
    return np.ascontiguousarray(X.assign(**codes), np.float32)


def lightgbm() -> LGBMClassifier:
    return LGBMClassifier(n_jobs=1, verbose=-1, random_state=0)


def seconds(function, *arguments) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def write_table(path: Path, header: list, rows: list) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
    print(f"\n{path}\n{pd.DataFrame(rows, columns=header).to_string(index=False)}", flush=True)


def run_parts(parser: argparse.ArgumentParser, parts: list) -> None:
    """Each part takes the parsed arguments, and returns a header and rows."""
    named = {part.__name__: part for part in parts}
    parser.add_argument(
        "--only", nargs="+", choices=named, default=list(named), help="tables to make"
    )
    arguments = parser.parse_args()
    for name in arguments.only:
        write_table(arguments.out / f"{name}.csv", *named[name](arguments))
