import dataclasses
import math

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import deficiency as dfc
from deficiency.channels import bsc
from tests.support import PRIOR, TARGET, binary_entropy, overlap

CALLS = [
    lambda table: dfc.kl_deficiency(bsc(0.1), table, side="input"),
    lambda table: dfc.le_cam_deficiency(table, bsc(0.1), side="output"),
    lambda table: dfc.blackwell_order(bsc(0.1), table, side="output").deficiency,
    lambda table: dfc.deficiency_bottleneck(table, beta=0.1),
    lambda table: dfc.information_bottleneck(table, beta=0.1),
    dfc.mutual_information,
]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[0.5, 0.5], [np.nan, 1]], r"\[1, 0\] is NaN"),
        ([[1.1, -0.1], [0, 1]], r"\[0, 1\] is negative"),
        ([[1, 1], [1, 1]], "row 0 sums to 2, not 1.*from_joint"),
        ([[0.9, 0.4], [0.1, 0.6]], r"columns sum to 1: pass \w+\.T"),
        ([0.5, 0.5], "must be a non-empty matrix"),
        ([[1], [0.5, 0.5]], "rectangular"),
        ([["a", "b"]], "real numbers"),
        (np.empty((0, 2)), "non-empty"),
    ],
)
def test_what_is_not_a_channel_is_named(call, table, message):
    with pytest.raises(ValueError, match=message):
        call(table)


@pytest.mark.parametrize("call", CALLS)
def test_ordinary_inputs_are_accepted_and_left_alone(call):
    rows = [[0.7, 0.3], [0.2, 0.8]]
    frozen, single = np.array(rows), np.array(rows, dtype=np.float32, order="F")
    frozen.flags.writeable = False
    for table in (frozen, single, pd.DataFrame(rows)):
        assert float(call(table)) == pytest.approx(float(call(rows)), abs=1e-6)
    np.testing.assert_array_equal(single, np.array(rows, dtype=np.float32))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "neither"),
        ({"beta": 1, "rate": 1}, "both"),
        ({"beta": -1}, "beta is -1"),
        ({"beta": math.nan}, "beta is nan"),
        ({"rate": -0.1}, "rate is -0.1"),
        ({"beta": 1, "n_codes": 0}, "n_codes is 0"),
        ({"beta": 1, "tol": 0}, "tol is 0"),
        ({"beta": 1, "prior": "worst"}, "prior is 'worst'"),
        ({"beta": 1, "prior": [0.5, 0.6]}, "prior sums to 1.1"),
        ({"beta": 1, "prior": [1]}, "prior has 1 entries"),
    ],
)
@pytest.mark.parametrize("solve", [dfc.deficiency_bottleneck, dfc.information_bottleneck])
def test_bad_bottleneck_arguments_are_named(solve, options, message):
    with pytest.raises(ValueError, match=message):
        solve(bsc(0.1), **options)


def test_shapes_that_do_not_fit_are_named():
    with pytest.raises(ValueError, match="fit side='output'"):
        dfc.kl_deficiency(dfc.channels.bec(0.5), bsc(0.1), side="input")
    with pytest.raises(ValueError, match="side is 'left'"):
        dfc.kl_deficiency(bsc(0.1), bsc(0.1), side="left")
    with pytest.raises(ValueError, match="decoder has 3 columns but channel has 2"):
        dfc.deficiency_bottleneck(bsc(0.1), beta=1, decoder=np.eye(3))
    with pytest.raises(ValueError, match=r"betas\[1\] is -1"):
        dfc.db_curve(bsc(0.1), betas=[1, -1])


def test_labels_that_do_not_match_are_named():
    given = pd.DataFrame(bsc(0.1), columns=["a", "b"])
    with pytest.raises(ValueError, match="only given has 'b'; only target has 'c'"):
        dfc.kl_deficiency(given, given.set_axis(["a", "c"], axis=1), side="input")
    with pytest.raises(ValueError, match="repeats the column label 'a'"):
        dfc.kl_deficiency(given, given.set_axis(["a", "a"], axis=1), side="input")


@pytest.mark.parametrize(("side", "shape"), [("input", (20_000, 2)), ("output", (400, 400))])
def test_a_problem_past_the_limit_is_refused(side, shape):
    table = np.random.default_rng(0).dirichlet(np.ones(shape[1]), shape[0])
    with pytest.raises(ValueError, match=r"too large.*the limit is"):
        dfc.le_cam_deficiency(table, table, side=side)


def test_information_has_its_closed_forms():
    assert dfc.entropy([0.5, 0.5, 0]) == pytest.approx(math.log(2))
    assert dfc.mutual_information(TARGET, PRIOR) == pytest.approx(0.3121948416, abs=1e-10)
    z = dfc.mutual_information(dfc.channels.z_channel(0.3))
    assert z == pytest.approx(binary_entropy(0.35) - binary_entropy(0.3) / 2)
    assert dfc.mutual_information(dfc.channels.symmetric(4, 0.75)) == pytest.approx(0, abs=1e-15)


def test_samples_give_their_counts():
    channel, prior = dfc.from_samples(["b", "a", "b", "b"], [1, 0, 0, 1])
    assert prior.to_dict() == {"a": 0.25, "b": 0.75}
    assert channel.loc["b", 1] == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match=r"x\[1\] is missing"):
        dfc.from_samples(["a", None], [0, 1])
    with pytest.raises(ValueError, match="paired"):
        dfc.from_samples([0, 1], [0])


@pytest.mark.parametrize("solve", [dfc.deficiency_bottleneck, dfc.information_bottleneck])
def test_empty_rows_and_columns_change_nothing(solve):
    counts = np.array([[5, 1, 0], [2, 2, 7], [0, 4, 1]])
    padded = np.insert(np.insert(counts, 1, 0, axis=0), 2, 0, axis=1)
    found = solve(*dfc.from_joint(padded), beta=0.2)
    assert overlap(found, solve(*dfc.from_joint(counts), beta=0.2))
    assert found.verify()


def test_results_are_frozen_and_independent_of_their_inputs():
    table = bsc(0.1)
    point = dfc.deficiency_bottleneck(table, beta=0)
    table[:] = 0.5
    assert point.verify()
    assert len(repr(point)) < 120
    with pytest.raises(dataclasses.FrozenInstanceError):
        point.upper = 0
    with pytest.raises(ValueError, match="read-only"):
        point.encoder[0, 0] = 0


@pytest.mark.parametrize("options", [{}, {"margins_name": "Gesamt"}, {"normalize": True}])
def test_the_margins_of_a_crosstab_are_not_data(options):
    x, y = np.array(list("aaabbbbc")), np.array([0, 0, 1, 1, 1, 0, 1, 0])
    table = pd.crosstab(x, y, margins=True, **options)
    with pytest.warns(UserWarning, match="left out"):
        found = dfc.mutual_information(*dfc.from_joint(table))
    assert found == pytest.approx(dfc.mutual_information(*dfc.from_samples(x, y)))
    assert dfc.from_joint(table, totals=False)[0].shape == (4, 3)


@pytest.mark.parametrize("index", [pd.CategoricalIndex([3, 2, 1, 0]), pd.Index([3.0, 2, 1, 0])])
@pytest.mark.parametrize("rows", [None, [0, 1, 2, 3]])
def test_a_prior_is_matched_by_label_whatever_its_type(index, rows):
    found = dfc.mutual_information(pd.DataFrame(TARGET, rows), pd.Series(PRIOR[::-1], index))
    assert found == pytest.approx(0.3121948416)


@pytest.mark.parametrize("library", ["xarray", "polars"])
def test_other_labelled_tables_are_aligned(library):
    module = pytest.importorskip(library)
    frame = pd.DataFrame([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3]], columns=list("abc"))
    make = (
        module.DataArray if library == "xarray" else lambda f: module.DataFrame(f.to_dict("list"))
    )
    assert dfc.blackwell_order(make(frame), make(frame[list("cab")]), side="input")


def test_tensors_and_sparse_matrices_are_accepted_or_named():
    torch = pytest.importorskip("torch")
    labels = torch.tensor([0, 1, 1, 0])
    assert dfc.from_samples(["a", "b", "b", "b"], list(labels))[0].shape == (2, 2)
    sparse = scipy.sparse.csr_array(np.array(TARGET))
    assert dfc.mutual_information(sparse, PRIOR) == pytest.approx(0.3121948416)
    assert dfc.mutual_information(torch.eye(2).bfloat16()) == pytest.approx(math.log(2))
    with pytest.raises(ValueError, match="bfloat16, is too coarse"):
        dfc.mutual_information(torch.tensor(TARGET).bfloat16())
    assert dfc.deficiency_bottleneck(TARGET, beta=torch.tensor(0.25)).beta == 0.25
    assert len(dfc.db_curve(TARGET, betas=torch.ones(2, requires_grad=True))) == 2


def test_a_distribution_of_dit_is_named():
    dit = pytest.importorskip("dit")
    with pytest.raises(ValueError, match="this Distribution is not"):
        dfc.from_joint(dit.Distribution(["00", "11"], [0.5, 0.5]))
