"""Layouts that are easy to misread: each gives the right value, or advice that leads only there."""

import json
import re
import shlex
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import deficiency as dfc

INPUTS = Path(__file__).parents[1] / "inputs"
SPREAD = pd.read_csv(INPUTS / "spread.csv")
SURVEY = (INPUTS / "survey_two_headers.csv").read_text().splitlines()
QUESTIONS = {"x": "Do you cycle?", "y": "Do you own a car?"}
CONFUSION = ",Is spam,Is ham\nSaid spam,410,35\nSaid ham,52,903\n"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return save


@pytest.fixture
def outcomes(command):
    """{(observations, information)} of a file, or of every piece of advice in its refusal."""

    def follow(name, path, *options):
        quick = ("--only", "db", "--beta", 1) if name == "curve" else ()
        status, out, err = command("deficiency", name, path, *options, *quick, "--json")
        if status == 0:
            report = json.loads(out)
            return {(report["read"]["observations"], round(report["information"], 4))}
        ways = re.findall(r"give (--.*?)(?:[.;] |$)", err)
        ways = [way for way in ways if " with --" not in way]  # The user must choose a value.
        return {each for way in ways for each in follow(name, path, *options, *shlex.split(way))}

    return follow


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("coded_long.csv", (100, 0.4762)),
        ("spread.csv", (196, 0.1807)),
        ("remarks.csv", (2544, 0.7854)),
        ("metrics_below.csv", (1400, 0.4024)),
    ],
)
def test_every_path_leads_to_the_files_own_counts(outcomes, name, right):
    assert outcomes("curve", INPUTS / name) == {right}


SPREADS = {
    "plain": SPREAD,
    "counts first": SPREAD[["grew", "failed", "soil", "water"]],
    "a coded label": SPREAD.assign(water=[1, 2, 1, 2]),
    "an id": SPREAD.assign(id=[11, 15, 12, 19]).iloc[:, [4, 0, 1, 2, 3]],
    "remarks": SPREAD.assign(remark=["", "flooded", "", ""]),
    "a rate": SPREAD.assign(rate=SPREAD["grew"] / (SPREAD["grew"] + SPREAD["failed"])),
    "a total column": SPREAD.assign(Total=SPREAD["grew"] + SPREAD["failed"]),
    "a total line": pd.concat(
        [SPREAD, pd.DataFrame([["Total", "", 94, 102]], None, SPREAD.columns)]
    ),
    "years as names": SPREAD.rename(columns={"grew": 2019, "failed": 2020}),
    "codes as names": SPREAD.rename(columns={"grew": 0, "failed": 1}),
    "named counts": SPREAD.rename(columns={"grew": "grew_count", "failed": "failed_count"}),
}


@pytest.mark.parametrize("name", ["curve", "decompose"])
@pytest.mark.parametrize("form", SPREADS)
def test_counts_spread_across_columns_are_all_kept(outcomes, saved, name, form):
    assert outcomes(name, saved(SPREADS[form].to_csv(index=False))) == {(196, 0.1807)}


def test_a_spread_table_is_summed_over_the_labels_that_are_not_named():
    path = INPUTS / "spread.csv"
    assert dfc.read_table(path).loc["sand, low"].to_dict() == {"grew": 5, "failed": 44}
    assert dfc.read_table(path, x="water").to_numpy().tolist() == [[17, 75], [77, 27]]
    assert dfc.read_table(path, x="soil", y="water").to_numpy().tolist() == [[43, 58], [49, 46]]


@pytest.mark.parametrize(
    ("text", "observations"),
    [
        ("Freq,a,b\n30,1,1\n4,1,2\n6,2,1\n21,2,2\n", 61),
        ("a,Count,b\n1,30,1\n1,4,2\n2,6,1\n2,21,2\n", 61),
        ("a,b,u,v\np,r,3,9\np,s,8,2\nq,t,7,7\nw,z,1,12\nw,r,9,3\n", 61),
        (SPREAD.to_csv(index=False) + "clay,low,3,4\n", 203),
        ("actual,0,1,2,Note\n0,1250,40,7,ok\n1,31,880,12,ok\n2,5,9,310,bad\n", 2544),
    ],
)
def test_every_path_keeps_all_the_observations(outcomes, saved, text, observations):
    assert [size for size, _ in outcomes("curve", saved(text))] == [observations]


@pytest.mark.parametrize(
    ("text", "option"),
    [
        (
            "dose,heat,dead,alive\n1,20,1,19\n2,20,4,16\n4,20,9,11\n1,30,0,20\n2,30,2,18\n",
            {"layout": "spread"},
        ),
        ("0,20,5\n1,15,10\n2,10,15\n3,5,20\n", {"row_labels": True}),
    ],
)
def test_numeric_labels_are_not_added_to_the_counts(saved, text, option):
    ((name, value),) = option.items()
    with pytest.raises(ValueError, match=f"several ways.*{name}=.?{value}"):
        dfc.read_table(saved(text))
    assert dfc.read_table(saved(text), **option).to_numpy().sum() == 100


def test_a_line_of_counts_with_a_blank_label_is_not_advised_away(outcomes, saved):
    path = saved(SPREAD.assign(soil=["clay", "", "sand", ""]).to_csv(index=False))
    assert not outcomes("curve", path)
    with pytest.raises(ValueError, match=r"line 3, column 'soil' is empty.*lose its counts"):
        dfc.read_table(path, layout="spread")


@pytest.mark.parametrize("cell", ["about 12", "#DIV/0!", "inf"])
def test_a_word_among_spread_counts_is_named(saved, cell):
    with pytest.raises(ValueError, match=f"line 2, column 'grew' holds '{cell}'"):
        dfc.read_table(saved(SPREAD.to_csv(index=False).replace("12", cell)))


@pytest.mark.parametrize("label", ["\x1b[31mno rain\x1b[0m", "no\train", "no rain\u200b"])
def test_labels_that_differ_invisibly_are_refused(saved, label):
    with pytest.raises(ValueError, match="labels that look alike"):
        dfc.read_table(saved(f"sky,mood\nno rain,good\n{label},bad\n" + "rain,bad\n" * 3))


def test_trials_beside_successes_are_asked_about(saved):
    path = saved(SPREAD.assign(failed=100).rename(columns={"failed": "sown"}).to_csv())
    with pytest.raises(ValueError, match="counts across 'grew', 'sown'"):
        dfc.read_table(path)
    assert dfc.read_table(path, count="grew").to_numpy().sum() == 94


@pytest.mark.parametrize("count", ["n", "cases"])
def test_coded_labels_that_fill_their_grid_are_not_taken_for_counts(saved, count):
    path = saved((INPUTS / "coded_long.csv").read_text().replace("count", count))
    with pytest.raises(ValueError, match="several ways"):
        dfc.read_table(path)
    assert dfc.read_table(path, count=count).to_numpy().sum() == 100


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (SURVEY, "line 2 may be a second header"),
        ([line.partition(",")[2] for line in SURVEY], "line 2 may be a second header"),
        ([*SURVEY, "7999,Perhaps,Perhaps,Farm"], "line 2 may be a second header"),
        ([*SURVEY[:2], "qid,Q1,Q2,Q3", *SURVEY[2:]], "line 2 may be a second header"),
        ([SURVEY[0], *SURVEY[2:9], SURVEY[0], *SURVEY[9:]], "line 9 repeats the header"),
        ([SURVEY[0], *SURVEY[2:], "Total,40,40,40"], "line 42 holds totals"),
    ],
)
def test_a_line_that_is_no_respondent_is_named(saved, lines, message):
    path = saved("\n".join(lines))
    with pytest.raises(ValueError, match=message):
        dfc.read_table(path, **QUESTIONS)
    with pytest.raises(ValueError, match=message):
        dfc.read_records(path, text=None)


def test_without_its_second_header_the_survey_has_its_value(saved):
    channel, prior = dfc.read_channel(saved("\n".join([SURVEY[0], *SURVEY[2:]])), **QUESTIONS)
    assert dfc.mutual_information(channel, prior) == pytest.approx(0.0050, abs=1e-4)
    kept = dfc.read_table(INPUTS / "survey_two_headers.csv", header=True, **QUESTIONS)
    assert kept.to_numpy().sum() == 41


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONFUSION + "Accuracy,0.938,\n", "line 4, 'Accuracy', is not like the rows above"),
        (CONFUSION + "\nErrors,,87\n", "line 5, 'Errors', is not like the rows above"),
        (CONFUSION + "Recall,0.887,0.963\n", "rows are whole numbers but for 'Recall'"),
        (",a,b,recall\nx,9,1,0.9\ny,2,8,0.8\n", "columns are whole numbers but for 'recall'"),
        ((INPUTS / "repeated_label.csv").read_text(), "label '0' is repeated"),
        (",a,b,c\nx,4,0,0\ny,0,5,0\ny,0,0,3\nz,0,1,0\n", "row label 'y' is repeated"),
    ],
)
def test_the_refusal_names_the_fault_and_no_option_that_hides_it(saved, text, message):
    with pytest.raises(dfc.InputError, match=message) as caught:
        dfc.read_channel(saved(text))
    assert not any({"missing", "layout"} & way.keys() for way in caught.value.options)


def test_a_row_that_is_set_apart_is_refused(saved):
    with pytest.raises(ValueError, match="line 5, 'Recall', is not like the rows above"):
        dfc.read_table(saved(CONFUSION + "\nRecall,89,96\n"))


def test_a_data_frame_of_numbered_lines_is_asked_about(saved):
    with pytest.raises(ValueError, match=r"not clear\. For a 6 x 1 table"):
        dfc.read_table(saved(pd.Series([54, 61, 58, 66, 63, 70], name="height").to_csv()))


def test_a_margin_under_any_name_is_not_summed_with_its_parts(saved):
    long = SPREAD.melt(["soil", "water"], value_name="n")
    both = long.groupby(["soil", "variable"], as_index=False)["n"].sum().assign(water="either")
    path, pair = saved(pd.concat([long, both]).to_csv(index=False)), {"x": "soil", "y": "variable"}
    with pytest.raises(ValueError, match="'water' is 'either' are the sums"):
        dfc.read_table(path, **pair)
    assert dfc.read_table(path, **pair, totals=True).to_numpy().sum() == 196


@pytest.mark.parametrize("name", ["count", "cases"])
def test_counts_are_not_a_decompositions_target(command, saved, name):
    lines = (INPUTS / "count_as_target.csv").read_text().replace("count", name).splitlines()
    for kept in (lines, lines[:5]):
        status, _, err = command("deficiency", "decompose", saved("\n".join(kept)))
        assert status == 2
        assert "three variables" in err or "'cases' looks like counts" in err


def test_probabilities_are_not_a_decompositions_target(command, saved):
    path = saved("a,b,p\nu,s,0.1\nu,t,0.2\nv,s,0.3\nv,t,0.4\n")
    assert "three variables" in command("deficiency", "decompose", path)[2]


def test_a_decomposition_drops_blanks_when_asked(command, outcomes):
    path = INPUTS / "survey_blank.csv"
    assert "--missing drop" in command("deficiency", "decompose", path)[2]
    assert [size for size, _ in outcomes("decompose", path)] == [39]


def test_records_with_blanks_are_dropped_kept_or_refused(saved):
    path = saved("kind,a,b\nu,1,2\n,3,4\nv,NA,5\nv,6,\n")
    dropped = dfc.read_records(path, text=["kind"], columns=["kind", "a"], missing="drop")
    assert dropped.to_dict("index") == {2: {"kind": "u", "a": 1}, 5: {"kind": "v", "a": 6}}
    assert len(dropped.attrs["read"]["left_out"]) == 2
    assert dfc.read_records(path, text=["kind"], missing="keep").isna().sum().tolist() == [0, 1, 1]
    with pytest.raises(ValueError, match="line 3, column 'kind' is empty"):
        dfc.read_records(path, text=["kind"], missing="refuse")


RANDOM = np.random.default_rng(0)
SCORES = pd.DataFrame({"state": RANDOM.choice(["no", "yes"], 200), "score": RANDOM.random(200)})
MEASURED = {
    "samples": (SCORES.to_csv(index=False), {"layout": "samples"}),
    "rounded": (SCORES.round(2).to_csv(index=False), {"x": "state", "y": "score"}),
    "whole": (SCORES.assign(score=SCORES["score"].rank().astype(int)).to_csv(), {"x": "state"}),
    "long": (SCORES.assign(count=1).to_csv(index=False), {}),
    "wide": (pd.crosstab(SCORES["score"], SCORES["state"]).to_csv(), {"row_labels": True}),
    "across": (pd.crosstab(SCORES["state"], SCORES["score"]).to_csv(), {"header": True}),
}


@pytest.mark.parametrize("form", MEASURED)
def test_scores_are_not_silently_categories(saved, form):
    text, options = MEASURED[form]
    with pytest.raises(ValueError, match=r"distinct numbers.*deficiency rank|200 labels in 200"):
        dfc.read_table(saved(text), **options)


def test_a_decomposition_warns_of_scores_and_not_of_doses(command, saved):
    warnings.simplefilter("always")  # pytest restores the filters.
    table = SCORES.assign(dose=RANDOM.choice([0.5, 1.0, 2.5], 200)).iloc[:40]
    notes = command("deficiency", "decompose", saved(table.to_csv()), "--records")[2]
    assert ("column 'score' has 40 distinct" in notes, "dose" in notes) == (True, False)


@pytest.mark.parametrize(
    "arguments",
    [
        ("compare", "a.csv", "b.csv", "--exact"),
        ("curve", "c.csv", "--x", "absent"),
        ("decompose", "c.csv"),
    ],
)
def test_a_control_character_in_a_label_is_shown_as_text(command, saved, monkeypatch, arguments):
    label = "x\x1b]0;title\x07\x9b"
    saved(f",u,v\n{label},9,1\ny,2,8\n", "a.csv")
    saved(f",u,v\n{label},6,4\ny,4,6\n", "b.csv")
    monkeypatch.chdir(saved(f"a,b,{label}\nu,p,s\nv,q,t\nu,q,t\n", "c.csv").parent)
    printed = "".join(command("deficiency", *arguments)[1:])
    assert r"x\x1b]0;title\x07\x9b" in printed
    assert printed.replace("\n", "").isprintable()
