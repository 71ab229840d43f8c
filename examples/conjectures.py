"""Three plausible conjectures, and the small counterexamples that Hypothesis finds for them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from hypothesis import find, settings
from hypothesis import strategies as st

import deficiency as dfc
from deficiency.strategies import channels

SIZE = st.integers(2, 3)


def db_sufficiency_is_at_most_the_rate(channel: np.ndarray) -> bool:
    point = dfc.deficiency_bottleneck(channel, beta=1)
    return point.sufficiency <= point.rate + 1e-3


def more_information_implies_the_blackwell_order(a: np.ndarray, b: np.ndarray) -> bool:
    better = dfc.mutual_information(a) > dfc.mutual_information(b) + 1e-3
    return not better or bool(dfc.blackwell_order(a, b, side="output"))


def the_input_order_implies_the_output_order(a: np.ndarray, b: np.ndarray) -> bool:
    return not dfc.blackwell_order(a, b, side="input") or bool(
        dfc.blackwell_order(a, b, side="output")
    )


CONJECTURES = {
    db_sufficiency_is_at_most_the_rate: st.tuples(channels(SIZE, SIZE, tiny=False)),
    more_information_implies_the_blackwell_order: st.tuples(*[channels(2, SIZE, tiny=False)] * 2),
    the_input_order_implies_the_output_order: st.tuples(*[channels(2, 2, tiny=False)] * 2),
}


def counterexample(conjecture: Callable[..., bool]) -> Any:
    search = settings(max_examples=2000, derandomize=True, database=None)
    return find(CONJECTURES[conjecture], lambda case: not conjecture(*case), settings=search)


if __name__ == "__main__":
    for claim in CONJECTURES:
        print(f"False: {claim.__name__.replace('_', ' ')}.")
        print(*(f"  {channel.round(3).tolist()}" for channel in counterexample(claim)), sep="\n")
