"""Tables that an estimator could change, or learn wrongly from, without a word."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import rel_entr
from sklearn.base import clone
from sklearn.impute import SimpleImputer

import neural
from neural import VDBClassifier, VDBRegressor

FAST = {"epochs": 15, "widths": 16, "code_size": 4, "learning_rate": 0.03, "random_state": 0}


def table(seed=0, size=300):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "signal": random.normal(size=size),
            "noise": random.normal(100, 10, size),
            "colour": random.choice(["red", "green", "blue"], size),
        }
    )
    return frame, frame["signal"] + 2 * (frame["colour"] == "red")


@pytest.fixture
def data():
    frame, amounts = table()
    return frame, np.where(amounts > 0.5, "high", "low")


@pytest.mark.parametrize(("n_categories", "size"), [(2, 5000), (10, 5000), (200, 2000)])
def test_patience_keeps_every_category_in_training(n_categories, size):
    codes = np.random.default_rng(0).permutation(size) % n_categories
    frame, labels = pd.DataFrame({"kind": [f"kind no. {code}" for code in codes]}), codes % 10
    assert VDBClassifier(patience=10, random_state=0).fit(frame, labels).score(frame, labels) == 1


def test_patience_takes_a_whole_weight_as_repeats():
    frame, labels = pd.DataFrame({"kind": list("abcdefghij")}), np.arange(10)
    model = VDBClassifier(patience=10, random_state=0)
    weighted = clone(model).fit(frame, labels, np.full(10, 50))
    model.fit(frame.loc[labels.repeat(50)], labels.repeat(50))
    np.testing.assert_array_equal(weighted.predict_proba(frame), model.predict_proba(frame))


def test_patience_keeps_categories_that_each_have_their_own_class_or_number():
    codes = np.arange(3000) % 150
    frame, prices = pd.DataFrame({"item": [f"c{code}" for code in codes]}), np.sin(codes)
    options = {"patience": 10, "noise": 0, "random_state": 0}
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert VDBClassifier(**options).fit(frame, codes).score(frame, codes) == 1
    assert VDBRegressor(**options).fit(frame, prices).score(frame, prices) > 0.99
    frame["price"] = prices
    assert VDBClassifier(**options).fit(frame, codes % 2).score(frame, codes % 2) == 1


def test_patience_refuses_to_split_a_table_of_shares():
    model, frame = VDBClassifier(epochs=1, patience=1), pd.DataFrame({"kind": list("abcdefghij")})
    with pytest.raises(ValueError, match="would keep some out of training"):
        model.fit(frame, [0, 1] * 5, np.full(10, 0.1))


@pytest.mark.parametrize("values", [1_000_000, 2])
def test_copies_are_never_on_both_sides_of_the_split(values):
    random = np.random.default_rng(0)
    inputs, labels = random.integers(values, size=(400, 40)), random.integers(2, size=400)
    model = VDBClassifier(patience=30, epochs=30, noise=0, validation_fraction=0.3, random_state=0)
    history = model.fit(np.tile(inputs, (3, 1)), np.tile(labels, 3)).history_
    assert history.train[-1].error < 0.05
    assert history.held_out[-1].error > 0.35


def test_patience_learns_fills_from_the_training_rows_alone():
    values = np.r_[1000, np.nan, np.linspace(-1, 1, 98)]
    options = {"patience": 1, "epochs": 1, "missing": "mean", "validation_fraction": 0.5}
    models = (VDBClassifier(**options, random_state=seed) for seed in range(6))
    fills = [m.fit(values[:, None], [0, 1] * 50).model_.schema.fills["x0"] for m in models]
    assert min(np.abs(fills)) < 0.3
    assert all(abs(fill) < 0.3 or fill > 19 for fill in fills)  # Among all the rows it is 10.


def test_a_timestamp_is_centred_before_float32():
    seconds = np.random.default_rng(0).uniform(0, 60, (2, 500, 1))
    model = VDBClassifier(random_state=0).fit(1.7e9 + seconds[0], seconds[0, :, 0] > 30)
    assert model.score(1.7e9 + seconds[1], seconds[1, :, 0] > 30) > 0.97


def test_many_categories_take_one_column_and_are_still_learned():
    codes = np.arange(6000) % 600
    frame, labels = pd.DataFrame({"shop": [f"shop {code}" for code in codes]}), codes % 7 < 3
    model = VDBClassifier(random_state=0).fit(frame, labels)
    assert model.model_.schema.encode(frame).shape == (6000, 1)
    assert model.score(frame, labels) == 1
    with pytest.warns(UserWarning, match="'new', which the training data lacks"):
        assert model.predict_proba(pd.DataFrame({"shop": ["new"]})).max() < 0.95


@pytest.mark.filterwarnings("ignore:.*training data lacks")
def test_a_category_that_is_all_missing_in_prediction_is_filled_in(data):
    model = VDBClassifier(**FAST, missing="mean").fit(*data)
    filled = data[0].assign(colour=data[0]["colour"].mode()[0])
    for blank in (np.nan, pd.Categorical([np.nan] * 300)):
        found = model.transform(data[0].assign(colour=blank))
        np.testing.assert_array_equal(found, model.transform(filled))


def test_arrow_columns_are_taken(data):
    pytest.importorskip("pyarrow")
    frames = data[0], data[0].convert_dtypes(dtype_backend="pyarrow")
    np.testing.assert_array_equal(
        *(VDBClassifier(**FAST).fit_transform(f, data[1]) for f in frames)
    )


@pytest.mark.filterwarnings("ignore:.*kept apart")
@pytest.mark.parametrize("names", [("250.0", "250.00"), ("1", "1,000"), ("true", "TRUE")])
def test_distinct_text_stays_distinct(names):
    frame = pd.DataFrame({"code": names * 20})
    model = VDBClassifier(**FAST).fit(frame, frame["code"])
    assert model.predict(frame[:2]).tolist() == list(names)


def test_labels_of_text_are_not_taken_for_numbers():
    with pytest.raises(ValueError, match="y mixes text and numbers"):
        VDBClassifier().fit([[0], [1]], pd.Series([1, "1"]))


def test_another_spelling_of_a_category_is_matched_with_a_warning():
    model = VDBClassifier(**FAST).fit(pd.DataFrame({"code": ["1", "x"] * 20}), [0, 1] * 20)
    with pytest.warns(UserWarning, match=r"'1\.0', which was taken as '1'"):
        assert model.predict(pd.DataFrame({"code": ["1.0"]})) == [0]
    with pytest.warns(UserWarning, match="'1,000', which the training data lacks"):
        model.predict(pd.DataFrame({"code": ["1,000"]}))


@pytest.mark.filterwarnings("ignore:.*training data lacks")
@pytest.mark.parametrize(("then", "now"), [(0.1, 50), (0, -1e12), (False, True), ("a", "b")])
def test_a_column_that_was_constant_in_training_has_no_effect(data, then, now):
    frame, labels = data
    model = VDBClassifier(**FAST).fit(frame.assign(site=then), labels)
    before, after = (model.predict_proba(frame.assign(site=value)) for value in (then, now))
    np.testing.assert_allclose(after, before, atol=1e-12)


@pytest.mark.parametrize("names", [list(np.array(["a", "b", "c"])), [2, 0, 1]])
def test_columns_are_matched_by_any_kind_of_name(data, names):
    frame = data[0].set_axis(pd.Index(names, dtype=object), axis=1)
    model = VDBClassifier(**FAST).fit(frame, data[1])
    np.testing.assert_array_equal(model.transform(frame.iloc[:, ::-1]), model.transform(frame))


def test_identifiers_are_left_out_or_asked_about(data):
    frame, labels = data
    serial = np.random.default_rng(0).permutation(300)
    plain = VDBClassifier(**FAST).fit(frame, labels).transform(frame)
    names = [f"P{number}" for number in serial]
    for column in ({"patient_id": serial}, {"Unnamed: 0": range(300)}, {"name": names}):
        with pytest.warns(UserWarning, match=f"left out column {next(iter(column))!r}"):
            model = VDBClassifier(**FAST).fit(frame.assign(**column), labels)
        np.testing.assert_array_equal(model.transform(frame), plain)
    with pytest.raises(ValueError, match="'ticket' counts up, and may be an identifier"):
        VDBClassifier(epochs=1).fit(frame.assign(ticket=range(7, 307)), labels)


def test_a_constant_column_does_not_make_the_only_feature_an_identifier():
    frame, labels = pd.DataFrame({"kind": list("abcdefgh"), "site": 1}), [0, 1] * 4
    assert VDBClassifier(random_state=0).fit(frame, labels).score(frame, labels) == 1


@pytest.mark.parametrize("style", ["%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y", "%Y-%m-%dT%H:%M:%SZ"])
@pytest.mark.parametrize("n_days", [100, 300])
def test_dates_as_text_are_refused(data, style, n_days):
    days = np.resize(pd.date_range("2024-01-01", periods=n_days).strftime(style), 300)
    with pytest.raises(ValueError, match=r"column 'day' holds dates.*Turn it into numbers"):
        VDBClassifier().fit(data[0].assign(day=days), data[1])


def test_dates_are_refused_where_training_had_numbers(data):
    frame, days = data[0][["signal"]], pd.date_range("2024-01-01", periods=300)
    model = VDBClassifier(**FAST).fit(frame, data[1])
    for times in (days, days.date, days.tz_localize("UTC"), days - days[0], days.to_period()):
        with pytest.raises(ValueError, match="holds times"):
            model.predict(frame.assign(signal=times))
    for rows in (days.to_numpy()[:, None], [[days.to_numpy()[0]]], days.date[:, None]):
        with pytest.raises(ValueError, match="X holds times"):
            model.predict(rows)
    with pytest.raises(ValueError, match="y holds times"):
        VDBRegressor().fit(frame, pd.Series(days))


def test_numpy_integers_and_a_single_width_work(data):
    numbers = {"batch_size": 50, "code_size": 4, "test_samples": 8, "widths": 16, "patience": 3}
    ours = VDBClassifier(**{k: np.int64(v) for k, v in numbers.items()}, random_state=0)
    plain = VDBClassifier(**numbers | {"widths": (16,)}, random_state=0)
    np.testing.assert_array_equal(*(m.fit(*data).predict_proba(data[0]) for m in (ours, plain)))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("test_samples", 0), ("batch_size", 1.5), ("widths", "128"), ("missing", "drop")),
        *(("class_weight", "auto"), ("class_weight", {"low": -1}), ("epochs", 0), ("noise", None)),
        ("class_weight", {"lwo": 2}),
    ],
)
def test_a_bad_argument_is_refused_by_name_at_fit(data, name, value):
    with pytest.raises(ValueError, match=name):
        VDBClassifier(**{name: value}).fit(*data)


@pytest.mark.parametrize("size", [1e60, 1e-60])
def test_numbers_beyond_float32_are_refused_by_name(size):
    frame, amounts = table()
    with pytest.raises(ValueError, match=r"'signal' has values near .*Rescale"):
        VDBRegressor().fit(frame.assign(signal=size * frame["signal"]), amounts)
    with pytest.raises(ValueError, match="y has values near"):
        VDBRegressor().fit(frame, size * amounts)


def test_numbers_beyond_float32_are_refused_in_prediction_too(data):
    with pytest.raises(ValueError, match="X"):
        VDBClassifier(epochs=1).fit(*data).predict(data[0].assign(signal=1e300))


@pytest.mark.parametrize("size", [1e16, 1e-16])
def test_numbers_within_the_limits_train(size):
    frame, amounts = table()
    frame["signal"] *= size**1.8
    assert VDBRegressor(**FAST).fit(frame, size * amounts).score(frame, size * amounts) > 0.9


@pytest.mark.parametrize("strategy", ["mean", "median", "most_frequent"])
def test_missing_values_are_filled_in_as_by_scikit_learns_imputer(data, strategy):
    frame, labels = data
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    filled = frame.fillna({"colour": frame["colour"].mode()[0]})
    filled.iloc[:, :2] = SimpleImputer(strategy=strategy).fit_transform(frame.iloc[:, :2])
    ours = VDBClassifier(**FAST, missing=strategy).fit(frame.convert_dtypes(), labels)
    expected = VDBClassifier(**FAST).fit(filled, labels).transform(filled)
    np.testing.assert_allclose(ours.transform(frame), expected, atol=1e-4)


@pytest.mark.parametrize(("class_weight", "share"), [("balanced", 0.5), ({"1": 9}, 0.25)])
def test_class_weight_sets_the_shares_of_the_classes(class_weight, share):
    model = VDBClassifier(epochs=200, noise=0, class_weight=class_weight, random_state=0)
    model.fit([[0.0]] * 3, ["1", "2", "2"], sample_weight=[1, 1, 2])
    assert model.predict_proba([[0.0]])[0, 1] == pytest.approx(share, abs=0.05)


def test_a_rows_rate_does_not_depend_on_the_rows_beside_it(data):
    frame, labels = data
    gaussian = VDBClassifier(**FAST).fit(frame, labels)
    mean_rate = neural.evaluate(gaussian.model_, (frame, labels == "low"), n_samples=1).rate
    assert gaussian.rates(frame).mean() == pytest.approx(mean_rate)
    finite = VDBClassifier(**FAST, code="categorical").fit(frame, labels)
    codes = finite.transform(frame)
    with warnings.catch_warnings(action="error"):
        found = finite.rates(frame[:3])
    np.testing.assert_allclose(found, rel_entr(codes[:3], codes.mean(0)).sum(1), atol=1e-6)


CHANGES = {
    "renamed categories": lambda f: f.replace({"red": "1", "green": "1,000", "blue": "1.0"}),
    "reordered columns": lambda f: f.iloc[:, ::-1],
    "repeated rows": lambda f: pd.concat([f] * 3),
    "a constant column": lambda f: f.assign(constant=7.0),
}


@pytest.mark.filterwarnings("ignore:.*kept apart")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [VDBClassifier, VDBRegressor])
def test_a_change_that_loses_nothing_changes_no_score_beyond_training_noise(kind, seed):
    def score(change):
        (frame, amounts), (unseen, truth) = table(seed), table(100 + seed, 1000)
        if kind is VDBClassifier:
            amounts, truth = amounts > 0.5, truth > 0.5
        frame, unseen = change(frame), change(unseen)
        model = kind(**FAST | {"epochs": 40, "random_state": seed}, patience=10)
        return model.fit(frame, amounts[frame.index]).score(unseen, truth[unseen.index])

    plain = score(lambda frame: frame)
    assert plain > 0.9
    for name, change in CHANGES.items():
        assert score(change) == pytest.approx(plain, abs=0.04), name
