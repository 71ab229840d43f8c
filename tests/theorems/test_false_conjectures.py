"""The tools refute what is false, with a small example whose proof checks out."""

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
