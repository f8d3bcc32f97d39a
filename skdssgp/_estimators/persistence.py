"""Saving and loading an estimator as JSON."""

import hashlib
import inspect
import json
import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .. import subsets
from .._evolution.linear_gp import LinearGP
from .._utils.warnings import warn
from .balanced_block import BalancedBlockGPClassifier
from .boosted_classifier import BoostedGPClassifier
from .boosted_regressor import BoostedGPRegressor
from .cascade import CascadeGPClassifier
from .dss import DSSGPClassifier
from .dss_regressor import DSSGPRegressor
from .scorecard import ScorecardClassifier
from .storage import FORMAT_VERSION, check_version
from .storage.values import StoredValue
from .storage.writing import write_state
from .wrappers.thresholds import (
    RESPONSE_METHODS,
    THRESHOLD_CLASSIFIERS,
    positive_class,
    thresholded,
    with_threshold,
)
from .wrappers.unwrapping import innermost

MAX_BYTES = 64 * 2**20

_ESTIMATORS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        DSSGPClassifier,
        BalancedBlockGPClassifier,
        CascadeGPClassifier,
        BoostedGPClassifier,
        BoostedGPRegressor,
        DSSGPRegressor,
        ScorecardClassifier,
    )
}
_STRATEGIES = {
    name: kind
    for name, kind in inspect.getmembers(subsets, inspect.isclass)
    if issubclass(kind, subsets.SubsetStrategy) and not inspect.isabstract(kind)
}
# The classes of parameter values that are stored by their own parameters.
_NESTED = _STRATEGIES | _ESTIMATORS | {"LinearGP": LinearGP}
_SEQUENCES = {"list": list, "tuple": tuple}


def _write_parameter(name: str, value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value) in _NESTED.values():
        return {"type": type(value).__name__, "parameters": _write_parameters(value)}
    if hasattr(value, "keys"):  # a mapping, or a pandas Series
        return {"type": "dict", "items": [_write_parameter(name, pair) for pair in value.items()]}
    if isinstance(value, Iterable):
        kind = "tuple" if isinstance(value, tuple) else "list"
        return {"type": kind, "items": [_write_parameter(name, item) for item in value]}
    warn(
        f"The parameter {name} is a {type(value).__name__}, which a file cannot hold, and is saved "
        "as None. Predictions do not depend on it; set it again before refitting."
    )
    return None


def _write_parameters(estimator: Any) -> dict[str, Any]:
    parameters = estimator.get_params(deep=False)
    return {name: _write_parameter(name, value) for name, value in parameters.items()}


def _is_key(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_key, value))
    return value is None or isinstance(value, str | int | float)


def _read_parameter(value: StoredValue) -> Any:
    if not isinstance(value.content, dict | list):
        return value.content
    kind = value["type"].text([*_NESTED, *_SEQUENCES, "dict"])
    if kind in _NESTED:
        return _construct(_NESTED[kind], value["parameters"])
    items = value["items"].items(most=2**24)
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](map(_read_parameter, items))
    mapping = {}
    for pair in items:
        key, item = map(_read_parameter, pair["items"].exactly(2))
        value.require(_is_key(key), "have plain keys, or tuples of them")
        mapping[key] = item
    return mapping


def _construct(kind: Any, parameters: StoredValue) -> Any:
    known = kind().get_params(deep=False)
    fits = type(parameters.content) is dict and parameters.content.keys() <= known.keys()
    parameters.require(fits, f"hold only parameters of {kind.__name__}")
    return kind(**{name: _read_parameter(parameters[name]) for name in parameters.content})


def _checksum(document: dict[str, Any]) -> str:
    content = {key: value for key, value in document.items() if key != "sha256"}
    text = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _write_threshold(wrapper: Any, estimator: Any) -> dict[str, Any]:
    if len(getattr(estimator, "classes_", ())) != 2:
        raise ValueError(f"{type(wrapper).__name__} needs a classifier of two classes.")
    value = wrapper.best_threshold_ if hasattr(wrapper, "best_threshold_") else wrapper.threshold
    return {
        "value": None if value == "auto" else float(np.nan_to_num(value)),
        "positive": positive_class(wrapper, estimator.classes_),
        "response_method": wrapper.response_method,
    }


def _read_threshold(stored: StoredValue, estimator: Any) -> Any:
    stored.require(len(getattr(estimator, "classes_", ())) == 2, "go with two classes")
    return with_threshold(
        estimator,
        threshold=stored["value"].number_or("auto"),
        positive=stored["positive"].integer(0, 1),
        response_method=stored["response_method"].text(RESPONSE_METHODS),
    )


def _replace_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file in one step, so that a failure leaves an earlier one as it was."""
    target = Path(path).resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    except OSError as error:
        # The error should name the user's path, and not the temporary one.
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a JSON file that every later release can load.

    The file is replaced in one step, so a failure leaves an earlier one as it was. It holds no
    rows of the training data, so the sample that ``partial_fit`` keeps is left out.

    Parameters
    ----------
    model : estimator of this package
        It must be fitted. It may be inside a ``FixedThresholdClassifier`` or a
        ``TunedThresholdClassifierCV``, whose threshold is kept, and inside a search or a
        ``FrozenEstimator``, which are not.
    path : str or path-like
        Where to write.
    """
    outermost = model = innermost(model)
    while isinstance(model, THRESHOLD_CLASSIFIERS):
        model = innermost(thresholded(model))
    name = next((name for name, kind in _ESTIMATORS.items() if isinstance(model, kind)), None)
    if name is None:
        raise TypeError(
            f"save takes an estimator of skdssgp, with any threshold; got {type(model).__name__}. "
            "Store that with pickle, or deploy it with skdssgp.export."
        )
    check_is_fitted(model)
    # A subclass is stored as our class, which does not know the parameters that it has added.
    known = _ESTIMATORS[name]().get_params()
    document = {
        "format": "skdssgp",
        "version": FORMAT_VERSION,
        "estimator": name,
        "parameters": {
            key: value for key, value in _write_parameters(model).items() if key in known
        },
        "fit": write_state(model._state),
        "threshold": None if outermost is model else _write_threshold(outermost, model),
    }
    document["sha256"] = _checksum(document)
    content = json.dumps(document, separators=(",", ":")).encode()
    if len(content) > MAX_BYTES:
        raise ValueError(f"The model takes {len(content)} bytes, and the limit is {MAX_BYTES}.")
    _replace_file(path, content)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that :func:`save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path-like
        The file.

    Returns
    -------
    estimator
        Fitted, with the same predictions as the one that was saved. If that had a threshold, this
        is a ``FixedThresholdClassifier`` with the estimator in ``estimator_``.

    Raises
    ------
    ValueError
        If the file is truncated, altered, from a newer release, or larger than 64 MiB.
    """
    with open(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"The file is larger than the limit of {MAX_BYTES} bytes.")
    try:
        return _read(StoredValue(json.loads(content), "file"))
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"Not a valid skdssgp model: truncated, or not JSON ({error}).") from None


def _read(document: StoredValue) -> Any:
    document["format"].text(["skdssgp"])
    version = check_version(document["version"].content)
    unaltered = document["sha256"].text() == _checksum(document.content)
    document.require(unaltered, "match its checksum; it has been altered")
    kind = _ESTIMATORS[document["estimator"].text(_ESTIMATORS)]
    estimator = _construct(kind, document["parameters"])
    estimator._restore(document["fit"], version)
    if document.content.get("threshold") is None:
        return estimator
    return _read_threshold(document["threshold"], estimator)
