"""Sending a fit's data to each Dask worker once.

Scattered data is lost with its worker, and joblib scatters it anew for each layer of a cascade.
The scheduler keeps a worker plugin instead, and gives it to workers that join or restart as well.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from distributed import WorkerPlugin, get_worker

from .._preprocessing.problem import TrainingSet


class _Holder(WorkerPlugin):
    def __init__(self, data: TrainingSet) -> None:
        self.data = data


@dataclass(frozen=True)
class Handle:
    """``local`` serves a job that joblib runs in this process, and never travels."""

    name: str
    local: TrainingSet | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle, (self.name,)

    def fetch(self) -> TrainingSet:
        plugins: Any = None if self.local else get_worker().plugins
        return self.local or plugins[self.name].data


@contextmanager
def on_workers(client: Any, data: TrainingSet) -> Iterator[Handle]:
    name = f"skdssgp-{uuid.uuid4().hex}"
    client.register_plugin(_Holder(data), name=name)
    try:
        yield Handle(name, data)
    finally:
        client.unregister_worker_plugin(name)
