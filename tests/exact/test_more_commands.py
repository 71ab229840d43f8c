"""`compare --orders` and `--exact`, `decompose`, and the marks on a curve."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from tests.exact.test_decomposition import COUNTS
from tests.support import HAIR_EYE


@pytest.fixture
def write(tmp_path):
    def written(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return written


@pytest.fixture
def flips(write):
    return write("flips.csv", "x,u,v\na,0.9,0.1\nb,0.1,0.9\n")


def erasures(write, kept, lost):
    return write("erasures.csv", f"x,p,q,r\na,{kept},0,{lost}\nb,0,{kept},{lost}\n")


def test_the_ladder_shows_where_the_orders_part(command, write, flips):
    files = erasures(write, 0.6, 0.4), flips
    forward, _ = json.loads(command("deficiency", "compare", *files, "--orders", "--json")[1])[
        "orders"
    ]
    names = ("blackwell", "less_noisy", "more_capable", "shannon")
    assert [forward[name]["holds"] for name in names] == [False, False, True, False]
    assert "apart 1.06667 times better" in command("deficiency", "compare", *files, "--orders")[1]


def test_shapes_that_fit_no_side_still_get_shannons_order(command, write, flips):
    other = write("three.csv", "x,p,q,r\nk,1,0,0\nl,0,1,0\nm,0,0,1\n")
    status, out, _ = command("deficiency", "compare", other, flips, "--orders")
    assert (status, "Shannon       holds" in out) == (0, True)


@pytest.mark.parametrize(
    ("kept", "lost", "holds"),
    [
        ("4/5", "1/5", True),
        ("80%", "20%", True),
        (8, 2, True),
        ("0.7" + "9" * 29, "0.2" + "0" * 28 + "1", False),
    ],
)
def test_exact_verdicts_read_the_text_itself(command, write, flips, tmp_path, kept, lost, holds):
    arguments = erasures(write, kept, lost), flips, "--exact", "--witnesses", tmp_path / "w"
    forward = json.loads(command("deficiency", "compare", *arguments, "--json")[1])["comparisons"][
        0
    ]
    assert forward["holds"] is holds
    assert "1/2" in command("deficiency", "compare", *arguments)[1]
    assert (
        "1/2"
        in (
            tmp_path / "w" / f"output-forward-exact-{'randomizer' if holds else 'prior'}.csv"
        ).read_text()
    )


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


def test_a_curve_scores_a_file_and_prints_clusters_and_ranges(command, tmp_path):
    rows = pd.read_csv(HAIR_EYE, index_col=0).index
    pd.DataFrame({"dark": [9, 8, 5, 0], "fair": [1, 2, 5, 7]}, rows).iloc[::-1].to_csv(
        tmp_path / "names.csv"
    )
    options = "--score", tmp_path / "names.csv", "--deterministic", "--point", "0.3,0.01"
    status, out, err = command(
        "deficiency", "curve", HAIR_EYE, *options, "--plot", tmp_path / "p.png"
    )
    assert (status, err) == (0, "")
    assert f"{rows[2]!r} | {rows[3]!r}" in out
    assert "below the true one" in out
    (score,) = json.loads(command("deficiency", "curve", HAIR_EYE, *options, "--json")[1])["ib"][
        "scores"
    ]
    assert (
        0 < score["inefficiency"] <= score["inefficiency_bounds"][1] < score["inefficiency"] + 2e-6
    )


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


@pytest.mark.parametrize(
    "text",
    [
        "Hair,cluster\nBlack,1\nBrown,1\nRed,2\nBlond,2\n",
        "Hair,cluster\nBlond,0\nRed,0\nBlack,1\nBrown,1\n",
        "Hair,cluster\nBlack,dark\nBrown,dark\nRed,fair\nBlond,fair\n",
        "0\n0\n1\n1\n",
    ],
)
def test_a_column_of_clusters_is_scored_as_a_hard_code(command, write, text):
    options = "--only", "db", "--score", write("clusters.csv", text), "--json"
    (score,) = json.loads(command("deficiency", "curve", HAIR_EYE, *options)[1])["db"]["scores"]
    assert score["rate"] == pytest.approx(entropy([108 + 286, 71 + 127]))


def test_an_encoders_fault_gets_no_advice_that_applies_to_the_table_alone(command, write):
    path = write("code.csv", ",Black,Brown,Red,Blond\ndark,1,0.9,0.4,0\nfair,0,0.1,0.6,1\n")
    error = command("deficiency", "curve", HAIR_EYE, "--score", path)[2]
    assert "its columns sum to 1 and its rows do not. An encoder's file needs" in error
    assert "--" not in error


def test_a_rounded_joint_gets_an_exact_verdict(command, write, flips):
    joint = write("joint.csv", "x,u,v\na,0.333,0.0\nb,0.0,0.666\n")
    assert "joint.csv can stand in" in command("deficiency", "compare", joint, flips, "--exact")[1]
