"""The shipped `default` tracker in the loop."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairbeam.beam.algorithms.tracker import motion, selection
from fairbeam.beam.algorithms.tracker.patch import TAPS, neighbours
from fairbeam.beam.messages import BeamReport, BeamShard
from fairbeam.runtime.controller import Controller
from fairbeam.runtime.policy_config import PolicyConfig
from fairbeam_sim.offline import evaluate
from fairbeam_sim.scenarios import load_scenario

CONFIG = PolicyConfig.find("beam", "default")
MODEL = CONFIG.pretrained()


def run(name="default", trace=(), **changes):
    size = {} if trace else {"cells": 4, "duration_s": 12}
    return evaluate(
        CONFIG, load_scenario("beam", name, size | changes, trace), 1000, MODEL, log=True
    )


def controller_for(**shape):
    controller = Controller(CONFIG, BeamShard(ran_id="test", **shape), np.random.default_rng(0))
    controller.serve(MODEL)
    return controller


def report_of(slot, scanned, power, user_id):
    return BeamReport(
        slot=slot,
        applied_slot=slot - 1,
        applied=np.ones(len(power), bool),
        user_id=np.array(user_id, np.uint32),
        scanned=scanned,
        power=(power * scanned).astype(np.float32),
        rate=np.zeros(power.shape[:2], np.float32),
    )


SITE = {"motion": "site", "scan_symbols": 0, "antennas": 30, "antenna_rows": 3, "slot_s": 0.02}


@pytest.mark.parametrize(
    ("name", "changes", "least_psb", "most_beams"),
    [
        ("default", {"cells": 8, "duration_s": 30}, 97, 2.6),
        ("default", {"antennas": 256}, 95, 5),
        ("default", {"control_delay": 5}, 95, 4),
        ("default", {"report_period": 2}, 95, 4),
        ("default", {"antennas": 256, "planar": True}, 95, 8),
        ("default", SITE | {"oversampling": [2, 1]}, 95, 6),
        ("default", SITE | {"oversampling": [1, 2], "numbering": "shuffled"}, 93, 8),
        ("nr", {}, 95, 8),
        ("paper", {}, 95, 5),
    ],
)
def test_it_meets_the_target_with_few_beams_and_knows_it(name, changes, least_psb, most_beams):
    kpis = run(name, **changes).kpis
    assert kpis["psb_pct"] >= least_psb
    assert kpis["beams_per_slot"] < most_beams
    assert kpis["psb_estimate_pct"] == pytest.approx(kpis["psb_pct"], abs=3)


@pytest.mark.xfail(strict=True, reason="it overshoots; see Limits in docs/beam-tracker.md")
def test_a_target_of_90_percent_is_not_overshot():
    assert 90 < run(psb_target=0.9).kpis["psb_pct"] < 96


def test_it_follows_the_target_and_the_cap():
    low, high = run(psb_target=0.8).kpis, run(psb_target=0.99).kpis
    assert 80 < low["psb_pct"] < 98 < 99 < high["psb_pct"]
    assert low["beams_per_slot"] < 0.7 * high["beams_per_slot"]
    assert run(max_beams=3, duration_s=2).cells.log()["scanned"][1:].sum(-1).max() == 3


@pytest.mark.parametrize("cap", [1, 2])
def test_under_a_tight_cap_it_knows_that_it_falls_short(cap):
    kpis = run(max_beams=cap, cells=8).kpis
    assert kpis["psb_estimate_pct"] < kpis["psb_pct"] + 3 < 98
    assert kpis["unattainable_pct"] > 50


def test_the_velocity_follows_a_wide_lobe_and_survives_a_jump():
    grid, state = np.array(np.divmod(np.arange(64), 64), "f4"), np.zeros(motion.STATE, "f4")
    for centre in [*np.arange(5, 20, 0.4), 50.0]:
        power = 1 + np.exp(-(((grid[1] - centre) / 4) ** 2), dtype="f4")
        motion.record(power, np.arange(64), power.argmax(), grid, state)
    by_beam, by_user = np.zeros((2, 64), "f4"), np.zeros(3, "f4")
    motion.describe(state, grid, 10.0, by_beam, by_user)
    assert by_beam[0].argmax() == 54
    assert by_beam[1, 52] < 0 < by_beam[1, 56]


def test_naming_the_beam_to_serve_beats_the_strongest_noisy_reading(monkeypatch):
    named = run("nr").kpis
    monkeypatch.setattr(selection, "_SERVED_PROBABILITY", 1)
    assert named["power_loss_db"] < 0.9 * run("nr").kpis["power_loss_db"]


def test_no_beam_is_ruled_out_for_its_place_in_the_codebook():
    """Each of 256 cells has one user, whose best beam is slightly above the rest of its lobe."""
    controller = controller_for(cell_ids=tuple(range(256)), users=1, beams=256, codebook_rows=16)
    row, column = np.divmod(np.arange(256), 16)
    apart = np.hypot(row - row[:, None], column - column[:, None])[:, None]
    power, scan = 1 + 1e4 * np.exp(-0.2 * apart**4), np.ones((256, 1, 256), bool)
    for slot in range(5):
        scan = controller.answer(report_of(slot, scan, power, np.ones((256, 1)))).control.scan
        assert scan[:, 0].diagonal().all()


def test_the_powers_of_unscanned_beams_change_no_decision(tmp_path):
    rng = np.random.default_rng(0)
    centre = np.concatenate([np.linspace(4, 58, rows)[::way] for rows, way in [(50, 1), (30, -1)]])
    power_db = 9 * np.exp(-(((np.arange(64) - centre[:, None]) / 3) ** 2))
    power_db += rng.normal(-70, 0.1, power_db.shape)
    sequence = np.repeat([0, 1], [50, 30])

    def scanned_in(name, values):
        np.savez(tmp_path / name, power_db=values, sequence=sequence)
        return run(trace=[tmp_path / name]).cells.log()["scanned"]

    scanned = scanned_in("real.npz", power_db)
    assert scanned.mean() < 0.3
    changed = np.where(scanned, power_db, rng.uniform(-110, -30, power_db.shape))
    np.testing.assert_array_equal(scanned_in("changed.npz", changed), scanned)


def test_it_searches_when_blocked_and_returns_when_the_way_is_clear():
    controller = controller_for(cell_ids=(0,), users=1, beams=64)
    rng, scan = np.random.default_rng(0), np.ones((1, 1, 64), bool)
    serving, counts = [], []
    for slot in range(300):
        amplitude = 2 if 100 <= slot < 130 else 20
        channel = amplitude * np.sinc(np.arange(64) - 20.2) + 6j * np.sinc(np.arange(64) - 45.1)
        power = abs(channel + rng.normal(size=(1, 1, 64, 2)) @ [0.7, 0.7j]) ** 2
        report = report_of(slot, scan, power, [[1]])
        scan = controller.answer(report).control.scan
        serving.append(report.serving.item())
        counts.append(scan.sum())
    assert np.median(counts[50:100]) <= 2
    assert max(counts[100:105]) > 10
    assert set(serving[106:130]) == {45}
    assert set(serving[160:]) == {20}


@settings(max_examples=25)
@given(st.integers(1, 3), st.integers(1, 40), st.integers(1, 4), st.integers(1, 3), st.booleans())
def test_any_codebook_and_any_readings_get_a_valid_control(rows, columns, users, period, circular):
    controller = controller_for(
        cell_ids=(0, 1),
        users=users,
        beams=rows * columns,
        codebook_rows=rows,
        circular=circular and rows == 1,
        report_period=period,
    )
    rng, shape = np.random.default_rng(0), (2, users, rows * columns)
    for slot in range(20):
        power = 10.0 ** rng.uniform(-30, 30) * rng.random(shape)
        report = report_of(
            slot, rng.random(shape) < rng.random(), power, rng.integers(3, size=(2, users))
        )
        control = controller.answer(report).control
        assert control.scan.any(-1).all()
        assert (
            np.diff(
                [[0, 0], control.psb_low, control.psb_estimate[:, 0], control.psb_high, [1, 1]],
                axis=0,
            )
            >= 0
        ).all()


def test_a_cells_decisions_do_not_depend_on_its_neighbours_powers():
    def decisions(other_beam):
        controller, scans = controller_for(cell_ids=(0, 1), users=1, beams=64), []
        scan = np.ones((2, 1, 64), bool)
        for slot in range(100):
            centre = np.array([10 + slot / 5, other_beam])[:, None, None]
            power = 1 + 100 * np.sinc(np.arange(64) - centre) ** 2
            scan = controller.answer(report_of(slot, scan, power, [[1], [1]])).control.scan
            scans.append(scan[0])
        return scans

    np.testing.assert_array_equal(decisions(0.0), decisions(40.5))


def test_patches_wrap_end_and_span_rows():
    middle = TAPS // 2
    assert neighbours(64, 1, True)[0, middle - 1 : middle + 2].tolist() == [63, 0, 1]
    assert neighbours(64, 1, False)[0, middle - 1 : middle + 2].tolist() == [64, 0, 1]
    assert {11, 18, 19, 20, 27, 35} <= set(neighbours(64, 8, False)[19])
