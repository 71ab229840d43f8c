"""Whatever table the reader accepts, the observations that it reports are those in the file."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import deficiency as dfc

WORDS = ["oak", "elm", "ash", "yew", "fir", "box", "bay", "fig", "lime", "pine", "plum", "pear"]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def information(counts):
    return entropy(counts.sum(0)) + entropy(counts.sum(1)) - entropy(counts.ravel())


def random_table(random):
    """Counts with a row for each pair of two labels, in a random order, with random names."""
    first, second, outcomes = (random.choice(WORDS, random.integers(2, 5), False) for _ in "abc")
    rows = pd.MultiIndex.from_product([first, second], names=["site", "plot"])
    counts = 1 + random.poisson(random.choice([3, 40]) * random.random((len(rows), len(outcomes))))
    return pd.DataFrame(counts, rows, pd.Index(outcomes, name="seen")).sample(
        frac=1, random_state=0
    )


def laid_out(table, layout, random):
    if layout == "spread":
        return table.reset_index()
    table = table.set_axis(pd.Index(table.index.map(" by ".join), name="place"))
    if layout == "wide":
        return table.reset_index()
    long = table.stack().rename(random.choice(["count", "Freq", "n", "cases"])).reset_index()
    if layout == "long":
        return long
    return long.iloc[long.index.repeat(long.iloc[:, 2]), :2].sample(frac=1, random_state=0)


def saved_carelessly(frame, layout, random):
    """As text, with some of what people add around their data."""
    frame = frame.reset_index(drop=True)
    if layout != "samples" and random.random() < 0.3:
        frame["remark"] = random.choice(["checked", "", "by post"], len(frame))
    if layout in ("wide", "spread") and random.random() < 0.3:
        frame["Total"] = frame.sum(axis=1, numeric_only=True)
    if layout != "samples" and random.random() < 0.3:
        frame.insert(0, "id", 100 + 7 * frame.index)
    text = frame.to_csv(index=random.random() < 0.3, sep=random.choice([",", ";", "\t"]))
    return (
        random.choice(["", "Trees of the park\n\n"]) + text + random.choice(["", "\nSource: us\n"])
    )


def accepted(path, **options):
    """What the reader makes of a file or, if it refuses, of each complete piece of its advice."""
    try:
        return [dfc.read_channel(path, **options)]
    except dfc.InputError as error:
        advice = [way for way in error.options if ... not in way.values()]
        advice = [way for way in advice if not way.items() <= options.items()]
    return [found for way in advice for found in accepted(path, **options | way)]


@pytest.mark.parametrize("layout", ["wide", "long", "samples", "spread"])
def test_neither_a_reading_nor_advice_changes_the_observations(tmp_path, layout):
    random, path, n_read = np.random.default_rng(0), tmp_path / "table.csv", 0
    for _ in range(375):
        table = random_table(random)
        path.write_text(text := saved_carelessly(laid_out(table, layout, random), layout, random))
        readings = accepted(path)
        n_read += bool(readings)
        for channel, prior in readings:
            assert channel.attrs["read"]["observations"] == table.to_numpy().sum(), text
            found = dfc.mutual_information(channel, prior)
            assert found == pytest.approx(information(table.to_numpy())), text
    assert n_read >= 370  # A reader that refused everything would pass the rest.
