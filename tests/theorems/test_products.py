"""Laws of repeated and combined observations."""

from hypothesis import given
from hypothesis import strategies as st

from deficiency import blackwell_order, le_cam_deficiency, le_cam_distance
from deficiency.channels import bsc, merged, power, product
from deficiency.strategies import channels, degraded_pairs
from tests.support import ROUNDING

few = st.integers(1, 3)


@given(st.data(), st.integers(2, 3))
def test_products_keep_the_order(data, rows):
    pairs = []
    for _ in range(2):
        better = data.draw(channels(rows=rows, columns=few))
        pairs.append((better, better @ data.draw(channels(rows=better.shape[1], columns=few))))
    better, worse = (product(*factors) for factors in zip(*pairs, strict=True))
    assert le_cam_deficiency(better, worse, side="output").lower <= ROUNDING


@given(degraded_pairs(side="output"))
def test_powers_keep_the_order(pair):
    better, worse = (power(channel, 2) for channel in pair)
    assert le_cam_deficiency(better, worse, side="output").lower <= ROUNDING


@given(channels())
def test_merging_proportional_columns_loses_nothing(channel):
    assert le_cam_distance(channel, merged(channel), side="output").lower <= ROUNDING


def test_the_order_comes_and_goes_with_the_number_of_observations():
    graded, blunt = [[0.1, 0.5, 0.4], [0.4, 0.5, 0.1]], bsc(0.305)
    orders = [
        blackwell_order(power(graded, n), power(blunt, n), side="output") for n in range(1, 5)
    ]
    assert [order.holds for order in orders] == [False, True, False, True]
