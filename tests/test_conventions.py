"""What scikit-learn's conventions and meta-estimators pass, and what they expect back."""

import pickle

import eikg
import numpy as np
import pytest
from eikg.bezier import BezierRegressor, Samples
from eikg.io import load_model, save_model
from eikg.metrics import r2_score
from eikg.model_selection import KFold, cross_validate
from numpy.testing import assert_array_equal
from oracle import sample

X, y = sample(150, 4, noise=0.3)
GROUPS = np.arange(150) % 7
RANDOM = [
    lambda state: eikg.EIKGPolynomialRegressorCV(shuffle=True, random_state=state),
    lambda state: eikg.DeepPolyNetworkCV(2, shuffle=True, random_state=state),
    lambda state: eikg.CombinatorialPolynomialNetwork(shuffle=True, random_state=state),
    lambda state: eikg.PolynomialPursuitRegressor(3, n_members=2, random_state=state),
]


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
@pytest.mark.parametrize("build", RANDOM)
def test_a_generator_as_random_state(build, generator, tmp_path):
    state = generator(1)
    model = build(state).fit(X, y)
    expected = model.predict_interval(X)
    assert model.random_state is state
    assert_array_equal(build(generator(1)).fit(X, y).predict_interval(X), expected)
    assert not np.array_equal(build(state).fit(X, y).predict_interval(X), expected)
    build(state).fit_batches(lambda: [(X, y)])

    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.predict_interval(X), expected)
    assert copy.random_state.bytes(8) == state.bytes(8)
    save_model(tmp_path / "model.json", model)
    loaded = load_model(tmp_path / "model.json")
    assert_array_equal(loaded.predict_interval(X), expected)
    assert_array_equal(loaded.fit(X, y).predict_interval(X), expected)


def test_a_generator_as_the_seed_of_folds():
    assert KFold(seed=np.random.RandomState(0)) == KFold(seed=np.random.RandomState(0)) != KFold(seed=0)


def test_no_cv_is_five_folds(make_search, tmp_path):
    model, expected = make_search(cv=None).fit(X, y), make_search(cv=5).fit(X, y).predict_interval(X)
    assert_array_equal(model.predict_interval(X), expected)
    make_search(cv=None).fit_batches(lambda: [(X, y)])
    save_model(tmp_path / "model.json", model)
    assert load_model(tmp_path / "model.json").cv is None
    assert len(cross_validate(eikg.EIKGPolynomialRegressor(), Samples(X, y), cv=None).folds) == 5


@pytest.mark.parametrize(("verbose", "shown"), [(0, False), (-1, False), (1, True), (np.int64(10), True)])
def test_an_integer_as_verbose(make, verbose, shown, capsys):
    pytest.importorskip("tqdm")
    make(verbose=verbose).fit_batches(lambda: [(X, y)])
    assert ("100%" in capsys.readouterr().err) == shown


def test_groups_are_routed_to_the_splitter(make_search):
    sklearn = pytest.importorskip("sklearn")
    from sklearn.model_selection import GroupKFold, cross_val_score
    from sklearn.pipeline import make_pipeline

    expected = make_search(cv=GroupKFold(3)).fit(X, y, groups=GROUPS).predict_interval(X)
    with sklearn.config_context(enable_metadata_routing=True):
        for splitter, name in (
            (GroupKFold(3), "groups"),
            (GroupKFold(3).set_split_request(groups="site"), "site"),
        ):
            pipeline = make_pipeline(make_search(cv=splitter)).fit(X, y, **{name: GROUPS})
            assert_array_equal(pipeline[-1].predict_interval(X), expected)
        # The outer splitter takes the groups whether the inner one wants them or not.
        model = make_search().set_fit_request(sample_weight=False)
        for inner in (3, GroupKFold(2), None, [(np.arange(30), np.arange(30))]):
            model.set_params(cv=inner)
            cross_val_score(model, X, y, cv=GroupKFold(2), params={"groups": GROUPS}, error_score="raise")


def undefined():
    category = pytest.importorskip("sklearn.exceptions").UndefinedMetricWarning
    return pytest.warns(category, match="fewer than two samples")


@pytest.mark.parametrize(
    "cls", [eikg.EIKGPolynomialRegressor, eikg.PolynomialPursuitRegressor, BezierRegressor]
)
def test_one_row_has_no_score(cls):
    da = pytest.importorskip("dask.array")
    model, only_one = cls().fit(X, y), np.arange(150) == 77
    for data in ((X[:1], y[:1]), (X, y, only_one), (da.from_array(X, 40), y, only_one)):
        with undefined() as caught:
            assert np.isnan(model.score(*data))
        assert [warning.filename for warning in caught if "two samples" in str(warning.message)] == [__file__]
    assert model.score(da.from_array(X[:2], 1), y[:2]) == pytest.approx(model.score(X[:2], y[:2]))


def test_one_row_has_no_r2():
    with undefined():
        assert np.isnan(r2_score([1.0], [1.0]))
