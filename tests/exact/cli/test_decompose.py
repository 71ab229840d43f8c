"""`deficiency decompose`."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.exact.orders.test_decomposition import COUNTS


@pytest.fixture
def long_table():
    cells = [(f"y{y}", f"z{z}", f"s{s}", COUNTS[y, z, s]) for y, z, s in np.ndindex(COUNTS.shape)]
    return pd.DataFrame(cells, columns=["$a", "b", "c", "Freq"])


def decomposed(command, table, path, *options):
    table.to_csv(path)
    status, out, err = command("deficiency", "decompose", path, "--json", *options)
    return err if status else json.loads(out)


def test_a_few_distinct_labels_are_variables_and_not_names(command, tmp_path):
    copies = pd.DataFrame({"left": ["a", "b"], "right": [0, 1], "coin": ["h", "t"], "n": [5, 5]})
    found = decomposed(command, copies, tmp_path / "t.csv", "--count", "n")
    assert found["parts"]["shared"]["value"] == pytest.approx(np.log(2))


def test_records_and_a_long_table_decompose_alike(command, long_table, tmp_path):
    records = long_table.loc[long_table.index.repeat(long_table["Freq"]), ["c", "$a", "b"]]
    for table, options in (
        (long_table, ("--plot", tmp_path / "p.png")),
        (records, ("--target", "c")),
    ):
        found = decomposed(command, table, tmp_path / "t.csv", *options)
        assert found["parts"]["second"]["value"] == pytest.approx(0.0340080, abs=1e-6)
        assert found["read"]["observations"] == 32


def test_a_count_needs_no_name_where_labels_name_each_line_once(command, long_table, tmp_path):
    table, path = long_table.rename(columns={"Freq": "people"}), tmp_path / "t.csv"
    assert decomposed(command, table, path)["read"]["observations"] == 32
    assert "needs three variables" in decomposed(command, long_table[["b", "c"]], path)


def test_a_decompositions_intervals_hold_its_estimate(command, long_table, tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 1)
    table = long_table.assign(Freq=50 * long_table["Freq"])
    shared = decomposed(command, table, tmp_path / "t.csv", "--confidence", 0.9)["parts"]["shared"]
    assert 0.1 < shared["sampling_low"] < shared["value"] < shared["sampling_high"] < 0.17


def test_a_category_called_all_is_data_unless_it_adds_up(command, long_table, tmp_path):
    called_all = long_table.replace({"y1": "all"})
    totals = long_table.groupby(["b", "c"], as_index=False)["Freq"].sum().assign(**{"$a": "All"})
    for table in (called_all, pd.concat([long_table, totals], ignore_index=True)):
        assert decomposed(command, table, tmp_path / "t.csv")["read"]["observations"] == 32
        options = "--x", "b", "--y", "c", "--beta", 1, "--json"
        found = json.loads(command("deficiency", "curve", tmp_path / "t.csv", *options)[1])
        assert found["read"]["observations"] == 32


def test_margins_under_any_name_are_asked_about(command, long_table, tmp_path):
    margins = long_table.groupby(["$a", "c"], as_index=False)["Freq"].sum().assign(b="Gesamt")
    table, path = pd.concat([long_table, margins], ignore_index=True), tmp_path / "t.csv"
    assert "give --totals" in decomposed(command, table, path)
    assert decomposed(command, table, path, "--totals")["read"]["observations"] == 32
    assert decomposed(command, table, path, "--no-totals")["read"]["observations"] == 64


def test_a_name_alone_does_not_make_a_column_counts_or_a_variable(command, long_table, tmp_path):
    records = long_table.loc[long_table.index.repeat(long_table["Freq"]), ["$a", "b", "c"]]
    records = records.assign(sibling_count=np.arange(32) % 3).reset_index(drop=True)
    assert "--layout samples" in decomposed(command, records, tmp_path / "t.csv")
    two_way = long_table.groupby(["b", "c"], as_index=False)["Freq"].sum()
    assert "needs three variables" in decomposed(command, two_way, tmp_path / "t.csv")
