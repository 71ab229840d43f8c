"""False claims that lean on rounding, labels or mixed problems, and that verify() must reject."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import deficiency as dfc

CHANNEL = np.array([[0.9, 0.1], [0.2, 0.8]])
DB = dfc.deficiency_bottleneck


@pytest.mark.parametrize("offset", [1602756768795138.8, -3e15, 1e17])
def test_huge_offsets_do_not_cancel_into_a_bound(offset):
    point = DB(CHANNEL, [0.3, 0.7], beta=0.1)
    forged = replace(point.certificate, ratios=np.ones((2, 2)), offsets=np.full(2, offset))
    assert not replace(point, certificate=forged).verify()


def test_a_subnormal_certificate_proves_nothing():
    given = np.array([[0.4, 0.3, 0.3], [0.3, 0.4, 0.3]])
    loss = dfc.kl_deficiency(given[1:], given[:1], side="input").value
    forged = replace(
        dfc.kl_deficiency(given, given[:1], side="input"),
        randomizer=np.array([[0.0, 1.0]]),
        approximation=given[1:],
        by_row=np.array([loss]),
        upper=loss,
        certificate=np.full((1, 3), 2.5e-323),
    )
    assert forged.verify()
    assert not replace(forged, lower=loss / 2).verify()


def test_a_point_at_a_rate_is_held_to_its_rate_and_slope():
    point = DB(CHANNEL, rate=9e-12)
    assert point.verify()
    assert not replace(point, max_rate=0.0).verify()
    assert not replace(point, beta=0.0).verify()


def test_a_curve_takes_no_point_of_another_problem():
    curve = dfc.db_curve(CHANNEL, betas=[0.1])
    others = (
        dfc.information_bottleneck(CHANNEL, beta=0.9),
        DB(CHANNEL, beta=0.1, n_codes=1),
        DB(CHANNEL[::-1], beta=1),
    )
    assert curve.verify()
    assert not any(replace(curve, points=(*curve, other)).verify() for other in others)


def test_a_relabelled_witness_fails():
    table = pd.DataFrame(CHANNEL, ["a", "b"])
    point, found = DB(table, beta=0.1), dfc.kl_deficiency(table, table, side="input")
    assert point.verify()
    assert found.verify()
    assert not replace(point, encoder=point.encoder.set_axis(["b", "a"])).verify()
    assert not replace(found, randomizer=found.randomizer.set_axis(["b", "a"])).verify()


def test_a_huge_beta_does_not_magnify_rounding():
    tall = DB(np.tile(CHANNEL, (15_000, 1)), beta=1e300)
    assert tall.converged
    assert tall.rate == 0
    assert dfc.db_curve(CHANNEL, betas=[0, 1e300]).bounds(np.inf)[1] == pytest.approx(tall.value)


def test_a_db_certificate_needs_ratios_that_are_not_negative():
    """The bound is false for a negative ratio, which costs nothing where the channel is 0."""
    point = DB([[1, 0], [0.2, 0.8]], beta=0.1)
    ratios = point.certificate.ratios.copy()
    ratios[0, 1] = -1e-13
    assert point.verify()
    assert not replace(point, certificate=replace(point.certificate, ratios=ratios)).verify()


def test_the_order_needs_the_worst_row_in_total_variation():
    pair = dfc.channels.bec(0.5), dfc.channels.bsc(0.1)
    for solve in (dfc.le_cam_deficiency, dfc.kl_deficiency):
        one_row = solve(*pair, [1, 0], side="output")
        assert one_row.verify()
        assert not dfc.Comparison(True, one_row).verify()


@pytest.mark.parametrize("side", ["input", "output"])
def test_a_distance_is_checked_in_both_directions(side):
    other = np.array([[0.6, 0.4], [0.05, 0.95]])
    distance = dfc.le_cam_distance(CHANNEL, other, side=side)
    assert distance.verify()
    assert 0 < distance.reverse.upper < distance.upper
    assert not replace(distance, reverse=dfc.le_cam_deficiency(other, other, side=side)).verify()
    assert not replace(distance, reverse=replace(distance.reverse, upper=0.0, lower=0.0)).verify()


def test_what_a_result_keeps_is_frozen():
    ib, db = dfc.information_bottleneck(CHANNEL, beta=0.1), DB(CHANNEL, beta=0.1, decoder=CHANNEL)
    found = dfc.kl_deficiency(CHANNEL, CHANNEL, side="output")
    kept = (
        *ib._problem.source[:2],
        *found._pair[:3],
        *(ib.encoder, ib.certificate.offsets, db.certificate.ratios, db._problem.fixed_decoder),
    )
    assert not any(array.flags.writeable for array in kept)
    assert CHANNEL.flags.writeable
