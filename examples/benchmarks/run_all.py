"""Measure the tables and the picture of doc/benchmarks.rst and doc/study.rst.

Each part is a function of the data folder, and makes the one file that has its name.
"""

import argparse
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import front
import insurance
import intervals
import large
import laws
import paper
import parquet
import rare
import scorecards
import speed
import study
import suite
from common import load_kernels
from matplotlib.figure import Figure

# The most important parts come first, so that a run that is cut short has made them.
PARTS = [
    suite.suite_tables,
    suite.suite_loss,
    suite.suite_time,
    rare.rare_events,
    rare.rare_strategies,
    speed.speed,
    paper.paper_tables,
    laws.laws,
    laws.measurements,
    large.large_tables,
    parquet.parquet,
    front.front,
    scorecards.scorecards,
    scorecards.constraints,
    insurance.insurance,
    speed.scaling,
    laws.evolution,
    intervals.coverage,
    suite.small_data,
    study.study,
    study.strategies,
    large.learning_curve,
]


def parse_arguments() -> argparse.Namespace:
    names = [part.__name__ for part in PARTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data, as doc/benchmarks.rst lays it out")
    parser.add_argument("--out", type=Path, default=Path("results"), help="where the files go")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=names,
        default=names,
        metavar="NAME",
        help=f"the parts to run, from: {', '.join(names)}",
    )
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")
    return arguments


def run(part: Callable, folder: Path, out: Path) -> None:
    """Measure a part, and write its table or picture."""
    result = part(folder)
    if isinstance(result, Figure):
        result.savefig(out / f"{part.__name__}.png", dpi=100)
    else:
        table = result.fillna("")
        table.to_csv(out / f"{part.__name__}.csv", index=False)
        print(table.to_string(index=False))


def main() -> None:
    arguments = parse_arguments()
    arguments.out.mkdir(parents=True, exist_ok=True)
    load_kernels()
    parquet.compile_file_kernels()
    failed = []
    for part in PARTS:
        name = part.__name__
        if name not in arguments.only:
            continue
        print(f"\n{name}", flush=True)
        start = time.perf_counter()
        try:
            run(part, arguments.folder, arguments.out)
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"{name} took {time.perf_counter() - start:.0f} s", flush=True)
    if failed:
        sys.exit(f"These parts failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
