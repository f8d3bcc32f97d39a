"""Saved files and pickles. The fixtures are what released versions wrote: never rewrite them."""

import copy
import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skdssgp import BoostedGPClassifier, CascadeGPClassifier, DSSGPClassifier, export, load, save
from skdssgp._estimators.persistence import MAX_BYTES, _checksum
from skdssgp._estimators.storage import FORMAT_VERSION
from skdssgp._estimators.storage.lineages import lineage_of_terms
from skdssgp._estimators.storage.migration import migrated
from skdssgp._estimators.storage.values import StoredValue
from skdssgp.explain import contributions
from skdssgp.subsets import RandomSubset
from tests.helpers import every_kind, linear, mixed, quick, run_python
from tests.problems import Endless

FIXTURES = Path(__file__).parents[2] / "fixtures"
STORED = [(int(path.parent.name[7:]), path.stem) for path in sorted(FIXTURES.glob("*/*.json"))]


def scores_of(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def fixture_rows(version):
    return pd.read_csv(FIXTURES / f"version{version}" / "rows.csv")


def assert_same(first, second, X):
    assert type(first) is type(second) and repr(first) == repr(second)
    assert vars(first).keys() == vars(second).keys()
    np.testing.assert_array_equal(first.predict(X), second.predict(X), strict=True)
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    for name in vars(first):
        if name.endswith("_"):
            np.testing.assert_equal(getattr(first, name), getattr(second, name))


@every_kind
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_model_comes_back_whole(kind, n_classes, tmp_path):
    X, y = mixed(300, n_classes)
    model = quick(kind, class_weight={"low": 2}, categorical_features=["size"]).fit(X, y)
    save(model, tmp_path / "model.json")
    assert_same(load(tmp_path / "model.json"), model, X)
    assert_same(pickle.loads(pickle.dumps(model)), model, X)


@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        np.int8([-1, 5]),
        np.float32([0, 1]),
        np.array(["é", "\ud800"], object),
        np.array(["a", "b"], "U9"),
    ],
)
def test_labels_and_parameters_keep_their_types(labels, tmp_path):
    (X, y), labels = linear(100), np.asarray(labels)
    parameters = {"strategy": RandomSubset(max_subsets=50), "class_weight": {labels.tolist()[0]: 2}}
    model = DSSGPClassifier(**parameters).fit(X, labels[y])
    save(model, tmp_path / "model.json")
    assert_same(load(tmp_path / "model.json"), model, X)


def test_a_parameter_that_is_code_gets_a_warning(tmp_path):
    X, y = linear(100)
    model = DSSGPClassifier(strategy=Endless(), max_time=0.05).fit(X, y)
    with pytest.warns(UserWarning, match="strategy is a Endless"):
        save(model, tmp_path / "model.json")
    np.testing.assert_array_equal(
        load(tmp_path / "model.json").predict_proba(X), model.predict_proba(X)
    )


@pytest.mark.parametrize("suffix", ["json", "pickle"])
@pytest.mark.parametrize(("version", "stem"), STORED)
def test_every_version_opens(version, stem, suffix, tmp_path):
    path, rows = FIXTURES / f"version{version}" / f"{stem}.{suffix}", fixture_rows(version)
    model = load(path) if suffix == "json" else pickle.loads(path.read_bytes())
    X, expected = rows.drop(columns="label"), np.loadtxt(path.with_suffix(".txt"))
    np.testing.assert_allclose(scores_of(model, X), expected, rtol=1e-12, atol=1e-12)
    assert "score" in export.to_text(model) and len(model.runs_["seed"])
    if hasattr(model, "front_") and stem != "formula":
        terms, (values, base_values) = model.terms_, contributions(model, X)
        assert terms["n_instructions"].sum() == model.n_instructions_
        for raw in (
            model.intercept_ + model.transform(X) @ terms["weight"],
            values.sum(axis=1) + base_values,
        ):
            np.testing.assert_allclose(
                np.exp(raw) if stem == "regressor" else raw, expected, atol=1e-9
            )
    save(model, tmp_path / "again.json")
    again = load(tmp_path / "again.json")
    np.testing.assert_array_equal(scores_of(again, X), scores_of(model, X))
    X = X.assign(seen=pd.to_datetime(X.seen)) if "seen" in X else X
    classes = getattr(model, "classes_", None)
    y = expected if classes is None else rows.label.where(rows.label.isin(classes), classes[-1])
    assert model.clip is True and (model.n_samples_seen_ is None) == (version < 6)
    assert model.set_params(warm_start=True).fit(X, y).score(X, y) > 0.7


@pytest.mark.slow
def test_a_pickle_names_only_public_classes_and_opens_in_a_new_process(tmp_path):
    X, y = linear(100)
    model = CascadeGPClassifier(n_layers=2, strategy=RandomSubset(max_subsets=50)).fit(X, y)
    content = pickle.dumps(model, protocol=2)
    names = {argument for op, argument, _ in pickletools.genops(content) if op.name == "GLOBAL"}
    assert names == {"skdssgp CascadeGPClassifier", "skdssgp.subsets RandomSubset"}
    (path := tmp_path / "model.pickle").write_bytes(content)
    source = f"""
        import pickle
        model = pickle.load(open({str(path)!r}, "rb"))
        print(model.decision_function({X[:3].tolist()}).tolist())
    """
    assert run_python(source) == f"{model.decision_function(X[:3]).tolist()}\n"
    with pytest.raises(ValueError, match="format version 99"):
        DSSGPClassifier().__setstate__(model.__getstate__() | {"format_version": 99})


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "model.json").write_text("old")

    def fail(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        save(quick(BoostedGPClassifier).fit(*linear(100)), path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-20], "truncated"),
        (lambda text: b"", "truncated"),
        (lambda text: b"\x80\x04pickle", "not JSON"),
        (lambda text: b"[" * 10**6, "not JSON"),
        (lambda text: b"[1]", "field 'format'"),
        (lambda text: text.replace(b'"version":1', b'"version":99'), "format version 99"),
        (lambda text: text.replace(b'"add"', b'"sub"', 1), "altered"),
        (lambda text: text + b" " * MAX_BYTES, "larger than the limit"),
    ],
)
def test_a_damaged_file_is_refused(change, message, tmp_path):
    (path := tmp_path / "model.json").write_bytes(
        change((FIXTURES / "version1" / "dss.json").read_bytes())
    )
    with pytest.raises(ValueError, match=message):
        load(path)


def places(value):
    """Each container and key, looking at the first and last items of lists."""
    keys = list(value) if isinstance(value, dict) else sorted({0, len(value) - 1}) if value else []
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


ODD = [
    None,
    True,
    -1,
    0,
    1,
    7,
    8,
    99,
    2**31,
    10**400,
    0.5,
    1e-320,
    1e308,
    -1e308,
    "",
    "add",
    "dict",
    [],
    [[]],
    [0],
    {},
    "delete",
]


@settings(max_examples=500)
@given(
    st.sampled_from(STORED),
    st.randoms(use_true_random=True),
    st.sampled_from(ODD),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.slow
def test_a_mutated_file_with_a_right_checksum_is_refused_or_harmless(
    tmp_path, stored, random, value
):
    version, stem = stored
    document = json.loads((FIXTURES / f"version{version}" / f"{stem}.json").read_text())
    container, key = random.choice(list(places(document)))
    if value == "delete":
        del container[key]
    else:
        container[key] = copy.deepcopy(value)
    (path := tmp_path / "model.json").write_text(
        json.dumps(document | {"sha256": _checksum(document)})
    )
    try:
        model = load(path)
        scores = scores_of(model, fixture_rows(version).drop(columns="label").to_numpy())
    except ValueError as error:
        assert "skdssgp" in str(error) or "Column" in str(error) or "features" in str(error)
    else:
        assert np.isfinite(scores).all()
        assert export.to_c(model) and export.to_text(model)


def test_version_1_columns_get_their_kinds():
    fit = json.loads((FIXTURES / "version1" / "boosted.json").read_text())["fit"]
    fit["columns"].append({"name": "id", "categories": [], "boolean": False})
    kinds = [column["kind"] for column in migrated(StoredValue(fit, "fit"), 1).content["columns"]]
    assert kinds == ["number", "number", "text", "number", "boolean", "text"]


def test_a_warm_start_finds_the_terms_in_a_sum_that_was_stored_as_one_program():
    x, y = 8, 9
    code = [["load", 0, 0, 0.5], ["add_scaled", 0, x, 2.0]]
    code += [["load", 1, 0, 0], ["add", 1, x, 0], ["mul", 1, y, 0], ["add_scaled", 0, 1, 3.0]]
    code += [["load", 1, 0, 0], ["above", 1, y, 0.5], ["add_scaled", 0, 1, -1.0]]
    stored = StoredValue({"features": ["x", "y"], "programs": [code]}, "lineage")
    assert lineage_of_terms([stored], hold_sums=True)["programs"] == [
        [["add", 0, x, 0], ["mul", 0, y, 0]],
        [["above", 0, y, 0.5]],
    ]


def test_the_terms_of_several_classes_become_one_lineage():
    first = {"features": ["x", "y"], "programs": [[["add", 0, 9, 0]]]}
    second = {"features": ["z", "y"], "programs": [[["add", 0, 9, 0]], [["sub", 0, 8, 0]]]}
    lineages = [StoredValue(lineage, "lineage") for lineage in (first, second)]
    merged = lineage_of_terms(lineages, hold_sums=False)
    assert merged["features"] == ["x", "y", "z"]
    assert merged["programs"] == [[["add", 0, 9, 0]], [["sub", 0, 10, 0]]]


def test_a_version_7_sum_of_evolved_terms_has_one_stage():
    model, X = load(FIXTURES / "version7" / "dss.json"), fixture_rows(7).drop(columns="label")
    (scores,) = model.staged_decision_function(X)
    np.testing.assert_array_equal(scores, model.decision_function(X))
    assert model.front_["n_instructions"].tolist() == [model.n_instructions_]
    assert np.isnan(model.front_["log_loss"]).all() and model.terms_["evolved"].any()


def test_every_version_has_fixtures():
    assert {version for version, _ in STORED} == set(range(1, FORMAT_VERSION + 1))
