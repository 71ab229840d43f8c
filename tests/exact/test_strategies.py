import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from deficiency import strategies as ds

SEARCH = settings(max_examples=3000, derandomize=True, database=None)


@given(ds.channels(rows=3, columns=st.integers(2, 4)), ds.joints(2, 3), ds.distributions(size=4))
def test_examples_have_their_sizes_and_sums(channel, joint, distribution):
    assert channel.shape in ((3, 2), (3, 3), (3, 4))
    assert (joint.shape, distribution.shape) == ((2, 3), (4,))
    np.testing.assert_allclose([*channel.sum(axis=1), joint.sum(), distribution.sum()], 1)
    assert min(channel.min(), joint.min(), distribution.min()) >= 0


@pytest.mark.parametrize(
    "feature",
    [
        lambda c: (c == 0).any() and c.max() < 1,
        lambda c: (c[0] == c[1]).all() and len(set(c[0])) == 3,
        lambda c: (c.max(axis=1) == 1).all(),
        lambda c: ((c > 0) & (c < 1e-200)).any(),
    ],
)
def test_channels_reach_the_awkward_cases(feature):
    assert feature(find(ds.channels(2, 3), feature, settings=SEARCH))


def test_channels_shrink_to_simple_fractions():
    small = find(ds.channels(), lambda c: np.ptp(c, axis=0).max() > 0.2, settings=SEARCH)
    assert small.shape == (2, 2)
    np.testing.assert_allclose(6 * small, (6 * small).round())


def test_a_bad_size_is_named():
    with pytest.raises(ValueError, match="rows is 0"):
        find(ds.channels(rows=0), lambda _: True)


@given(ds.joints(2, 3, 4))
def test_a_joint_may_have_several_variables(joint):
    assert joint.shape == (2, 3, 4)
    assert joint.sum() == pytest.approx(1)


def test_generic_and_sparse_channels_are_drawn_about_as_often_as_degenerate_ones():
    drawn = []

    @settings(SEARCH, max_examples=600)
    @given(ds.channels(2, 4))
    def draw(channel):
        drawn.append(channel)

    draw()
    generic = [each.min() for each in drawn if each.min() > 0 and len(np.unique(each)) == 8]
    shares = np.array([sum(np.greater(generic, 1e-3)), sum(np.less(generic, 1e-3))]) / len(drawn)
    assert min(*shares, 1 - shares.sum()) > 0.1
