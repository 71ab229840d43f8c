"""The simple decision on which one model loses most to another, in words."""

from typing import Any, NamedTuple

import numpy as np

from deficiency._core.labels import listed, name_at
from deficiency._core.types import Array


class _Alarm(NamedTuple):
    """Acting on one state against the rest, with the costs of the two errors. The greater is 1."""

    gain: float
    state: int
    miss: float
    false_alarm: float


def _costs(counts: Array, state: int, miss: Array, false_alarm: Array) -> Array:
    """The least total cost for each pair of costs: at each output, act or do not."""
    present, absent = counts[state], counts.sum(axis=0) - counts[state]
    return np.minimum(np.outer(miss, present), np.outer(false_alarm, absent)).sum(axis=1)


def _best_alarm(given: Array, target: Array, state: int) -> _Alarm:
    """The gain is greatest at equal costs, or where `given` is indifferent at some output."""
    chances = np.append(0.5, given[state] / given.sum(axis=0))
    chances = chances[(chances > 0) & (chances < 1)]
    costs = np.array([1 - chances, chances]) / np.maximum(chances, 1 - chances)
    gains = _costs(given, state, *costs) - _costs(target, state, *costs)
    best = gains.argmax()
    return _Alarm(gains[best], state, *costs[:, best])


def _threshold(blocks: Any, first: int) -> str:
    """The least score of a block, with enough digits to part it from the block below."""
    below, least = blocks[first - 1].right, blocks[first].left
    texts = (f"{least:.{digits}g}" for digits in range(3, 18))
    return next(text for text in texts if below < float(text) <= least)


def _record(table: Any, name: str, alarm: _Alarm) -> str:
    counts = table.to_numpy()
    present, absent = counts[alarm.state], counts.sum(axis=0) - counts[alarm.state]
    acts = alarm.miss * present > alarm.false_alarm * absent * (1 + 1e-12)
    outputs, rule = table.columns[acts], ""
    if not acts.any() or acts.all():
        rule = f", by {'always' if acts.any() else 'never'} acting,"
    elif hasattr(outputs, "left"):
        rule = f", acting on scores of {_threshold(table.columns, int(acts.argmax()))} or more,"
    elif outputs.name != "cell":
        rule = f", acting on {listed(outputs.tolist())},"
    misses, false_alarms = int(present[~acts].sum()), int(absent[acts].sum())
    return (
        f"{name}{rule} has {misses:,} miss{'es' * (misses != 1)} and {false_alarms:,} false "
        f"alarm{'s' * (false_alarms != 1)}"
    )


def _stakes(alarm: _Alarm) -> str:
    ratio = alarm.miss / alarm.false_alarm
    if round(max(ratio, 1 / ratio), 1) == 1:
        return "a miss costs about as much as a false alarm"
    if ratio > 1:
        return f"a miss costs as much as {ratio:,.1f} false alarms"
    return f"a false alarm costs as much as {1 / ratio:,.1f} misses"


def decision_in_words(given: Any, target: Any, names: tuple[str, str]) -> str:
    """`given` and `target` are labelled tables of counts, with a row for each state."""
    counts = given.to_numpy(), target.to_numpy()
    n_states, n_cases = len(given), int(counts[0].sum())
    states = [1] if n_states == 2 else range(n_states)
    alarm = max(_best_alarm(*counts, state) for state in states)
    rival, own = (int(table.max(axis=0).sum()) for table in counts)
    if max(alarm.gain, own - rival) < 1e-9:
        return (
            f"On these cases {names[0]} does as well as {names[1]} at guessing the state, and at "
            "spotting any one state, whatever a miss and a false alarm cost."
        )
    if n_states > 2 and own - rival >= alarm.gain:
        return (
            f"Suppose that you must guess the state. Of these {n_cases:,} cases, the best use of "
            f"{names[1]} gets {own:,} right, and the best use of {names[0]} gets {rival:,}."
        )
    state = repr(name_at(given.index, alarm.state))
    event = f"{given.index.name} is {state}" if given.index.name else f"the state is {state}"
    return (
        f"Suppose that you must act when {event}, and {_stakes(alarm)}. On these {n_cases:,} cases "
        f"{_record(target, names[1], alarm)}. At best, {_record(given, names[0], alarm)}."
    )
