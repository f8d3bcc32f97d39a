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

from ..preprocessing.problem import TrainingSet


class _DataPlugin(WorkerPlugin):
    def __init__(self, data: TrainingSet) -> None:
        self.data = data


@dataclass(frozen=True)
class DataHandle:
    """The name of a training set on the workers. ``local`` serves jobs in this process."""

    name: str
    local: TrainingSet | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return DataHandle, (self.name,)

    def fetch(self) -> TrainingSet:
        """Return the training set, here or on a worker."""
        if self.local:
            return self.local
        plugin: Any = get_worker().plugins[self.name]
        return plugin.data


@contextmanager
def on_workers(client: Any, data: TrainingSet) -> Iterator[DataHandle]:
    """Yield a handle to the data, which the workers hold until the context ends."""
    name = f"skdssgp-{uuid.uuid4().hex}"
    client.register_plugin(_DataPlugin(data), name=name)
    try:
        yield DataHandle(name, data)
    finally:
        client.unregister_worker_plugin(name)
