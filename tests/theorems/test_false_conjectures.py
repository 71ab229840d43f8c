"""The tools refute what is false, with a small example whose proof checks out."""

import pytest
from hypothesis import Phase, find, settings
from hypothesis import strategies as st

import deficiency as dfc
from examples import conjectures


def test_db_sufficiency_can_exceed_the_rate():
    (channel,) = conjectures.counterexample(conjectures.db_sufficiency_is_at_most_the_rate)
    point = dfc.deficiency_bottleneck(channel, beta=1)
    assert channel.shape == (2, 2)
    assert point.verify()
    assert point.sufficiency > point.rate


def test_more_information_does_not_imply_the_blackwell_order():
    a, b = conjectures.counterexample(conjectures.more_information_implies_the_blackwell_order)
    order = dfc.blackwell_order(a, b, side="output")
    assert dfc.mutual_information(a) > dfc.mutual_information(b)
    assert order.holds is False
    assert order.verify()


def test_the_input_order_does_not_imply_the_output_order():
    a, b = conjectures.counterexample(conjectures.the_input_order_implies_the_output_order)
    orders = [dfc.blackwell_order(a, b, side=side) for side in ("input", "output")]
    assert [order.holds for order in orders] == [True, False]
    assert all(order.verify() for order in orders)


def blackwell(a, b):
    return dfc.blackwell_order(a, b, side="output")


@pytest.mark.parametrize(
    ("weaker", "stronger"),
    [
        (dfc.less_noisy_order, blackwell),
        (dfc.more_capable_order, dfc.less_noisy_order),
        (dfc.shannon_order, blackwell),
    ],
)
def test_no_implication_between_the_orders_has_a_converse(weaker, stronger):
    tenths = st.integers(1, 9).map(lambda count: count / 10)
    erasures, flips = tenths.map(dfc.channels.bec), tenths.map(dfc.channels.bsc)
    uneven = tenths.map(dfc.channels.z_channel)
    pairs = st.tuples(erasures, flips) | st.tuples(uneven, uneven.map(lambda z: z[::-1]))
    search = settings(max_examples=500, phases=[Phase.generate])
    pair = find(pairs, lambda p: weaker(*p).holds and stronger(*p).holds is False, settings=search)
    assert weaker(*pair).verify()
    assert stronger(*pair).verify()
