"""`compare_representations`, against exact deficiencies and closed forms."""

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from scipy.stats import norm, ortho_group
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import deficiency as dfc
import neural
from tests.exact.predictions.test_api import emitted, figures
from tests.support import random_channel


def shifted(n, shifts, seed=0):
    random = np.random.default_rng(seed)
    states = random.integers(2, size=n)
    signal = np.outer(states, np.full(8, 8**-0.5))
    return states, *(shift * signal + random.normal(size=(n, 8)) for shift in shifts)


def rings(n=800):
    random = np.random.default_rng(0)
    states, angles = random.integers(2, size=n), random.uniform(0, 2 * np.pi, n)
    radii = 1 + states + random.normal(0, 0.1, n)
    return states, radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]), radii


def test_gaussian_features_have_the_closed_form():
    found = neural.compare_representations(*shifted(3000, (1, 2)))
    assert found.low < norm.cdf(1) - norm.cdf(0.5) < found.high < found.low + 0.09
    assert found.reverse.low == 0
    assert found.target.log_loss < found.given.log_loss < np.log(2)
    assert "what the probe can read" in str(found)


def test_a_rotation_loses_nothing():
    states, features = shifted(2000, (1.5,))
    rotated = features @ ortho_group.rvs(8, random_state=0)
    found = neural.compare_representations(states, features, torch.tensor(rotated))
    assert found.low == found.reverse.low == 0
    assert max(found.high, found.reverse.high) < 0.03


def test_exact_deficiencies_are_found_behind_continuous_inputs():
    random = np.random.default_rng(0)
    channels = random_channel(3, 4), random_channel(3, 4, seed=1)
    states = random.integers(3, size=4000)
    features = [
        3 * random.normal(size=(4, 6))[emitted(channel, states, random)]
        + 0.3 * random.normal(size=(4000, 6))
        for channel in channels
    ]
    found = neural.compare_representations(states, *features)
    for way, pair in ((found, channels), (found.reverse, channels[::-1])):
        truth = dfc.le_cam_deficiency(*pair, "uniform", side="output").value
        assert way.low <= truth <= way.high
        assert way.deficiency == pytest.approx(truth, abs=0.03)


def test_the_default_probe_reads_rings_and_a_linear_one_cannot():
    assert neural.compare_representations(*rings()).high < 0.03
    assert neural.compare_representations(*rings(), probe=LogisticRegression()).low > 0.1
    assert neural.compare_representations(*rings(), probe=SVC()).high < 0.03


def test_wide_noise_is_not_memorised():
    states, features = shifted(300, (2,))
    noise = np.random.default_rng(1).normal(size=(300, 400))
    found = neural.compare_representations(states, noise, features)
    assert found.given.auc < 0.6
    assert found.low > 0.1


def test_frames_are_matched_by_index():
    states, given, target = shifted(300, (1, 2))
    cases = range(1000, 1300)
    shuffled = pd.DataFrame(target, cases).sample(frac=1, random_state=0)
    probe = LogisticRegression()
    found = neural.compare_representations(pd.Series(states, cases), given, shuffled, probe=probe)
    plain = neural.compare_representations(states, given, target, probe=probe)
    assert np.allclose(figures(found), figures(plain))


def test_bad_input_names_its_cause():
    states, given, target = shifted(100, (1, 2))
    with pytest.raises(ValueError, match="target has 99 cases"):
        neural.compare_representations(states, given, target[1:])
    with pytest.raises(ValueError, match="scikit-learn classifier"):
        neural.compare_representations(states, given, target, probe=LogisticRegression)
    given[3, 2] = np.nan
    with pytest.raises(ValueError, match=r"given\[3\] has a NaN"):
        neural.compare_representations(states, given, target)


def test_frames_from_scikit_learns_transformers_change_nothing():
    data = shifted(300, (1, 2))
    with sklearn.config_context(transform_output="pandas"):
        found = neural.compare_representations(*data)
    assert figures(found) == figures(neural.compare_representations(*data))


def test_a_probe_cannot_learn_a_subjects_state_from_its_other_cases():
    random = np.random.default_rng(0)
    subjects = np.arange(60).repeat(10)
    states = random.integers(2, size=60)[subjects]
    fingerprints = random.normal(size=(60, 5))[subjects] + random.normal(0, 0.01, (600, 5))
    data, probe = (states, random.normal(size=(600, 5)), fingerprints), KNeighborsClassifier()
    assert neural.compare_representations(*data, probe=probe).low > 0.3
    assert neural.compare_representations(*data, probe=probe, groups=subjects).low == 0
