"""The `default` controller with full buffers, and its safety rules."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fairbeam.errors import ModelError
from fairbeam.gpf import fairness
from fairbeam.gpf.algorithms.airtime import shaping
from fairbeam.gpf.algorithms.airtime.state import USER
from fairbeam.gpf.compiled_fairness import line_distance
from fairbeam.gpf.messages import NO_UE, Cause, GpfReport, GpfShard, UserQos
from fairbeam.model import Model
from fairbeam.runtime.validation import validate_model
from tests.gpf.loops import CONFIG, controller_for, drive, loop
from tests.lte.runs import NEAR_REAL_TIME, run, static_users

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FLAT = {"tap_delays_ns": [0], "tap_powers_db": [0], "speed_kmh": 3}


@pytest.mark.parametrize("timing", [{}, NEAR_REAL_TIME])
def test_it_misses_less_than_pi_and_users_do_not_pay(timing):
    ours, pi = (run(name, cells=8, duration_s=5, **timing) for name in ("default", "pi"))
    assert 100 - ours["feasible_pct"] < 0.7 * (100 - pi["feasible_pct"])
    assert ours["unfair_pct"] < 3
    for key, least in {"cell": 0.99, "p5": 0.9, "median": 0.95, "geomean": 0.97}.items():
        assert ours[f"{key}_mbps"] > least * pi[f"{key}_mbps"], key


@pytest.mark.parametrize(
    ("changes", "least_pct"),
    [
        ({"xi": 0.1, "line_slope": 0.6}, 90),
        ({"xi": 0.1, "line_slope": 1.3}, 85),
        ({"cdf": "lognormal"}, 90),
        ({"accepts_weights": False}, 78),
    ],
)
def test_one_model_serves_any_objective_and_loop(changes, least_pct):
    assert run("default", cells=6, **NEAR_REAL_TIME | changes)["feasible_pct"] > least_pct


def test_it_follows_an_objective_that_changes():
    ran, controller = loop(4, min_users=30, max_users=30)
    drive(ran, controller, 100)
    controller.set_objective([{"line_slope": 1.3, "xi": 0.1}] * 4)
    report, _ = drive(ran, controller, 150)
    d = fairness.distance(report.throughput_mbps, report.backlogged, 1.3)
    assert 0 < np.median(d) < 0.1


@pytest.mark.parametrize("weights", [True, False])
@pytest.mark.parametrize("users", [1, 2, 7])
def test_equal_users_stay_equal(tmp_path, users, weights):
    ran, controller = loop(accepts_weights=weights, **static_users(tmp_path, *[9] * users))
    report, control = drive(ran, controller, 300)
    assert report.throughput_mbps[0] == pytest.approx(report.throughput_mbps.mean(), rel=0.08)
    assert control.attainable.all()


@pytest.mark.parametrize("weights", [True, False])
@pytest.mark.parametrize("max_cost", [0, 0.1, 0.3])
def test_fairness_costs_no_more_than_max_cost(tmp_path, max_cost, weights):
    changes = static_users(tmp_path, 15, 14, 2) | {"accepts_weights": weights, "duration_s": 5}
    ran, controller = loop(max_cost=max_cost, **changes)
    _, control = drive(ran, controller, 500)
    totals = ran.cells.totals()
    cell_mbps = 1000 * totals["delivered_megabits"][0] / totals["ttis"][0]
    cost = 1 - cell_mbps / run("pf", **changes)["cell_mbps"]
    assert 0.6 * max_cost - 0.01 < cost < max_cost + 0.005
    assert (control.attainable[0], control.cause[0]) == (False, Cause.COST)


def test_a_costly_line_is_met_once_the_operator_allows_it(tmp_path):
    changes = NEAR_REAL_TIME | static_users(tmp_path, 15, 14, 2) | {"max_cost": 1}
    kpis = run("default", warmup_s=3, duration_s=5, **changes)
    assert kpis["unfair_pct"] < 10
    assert kpis["unattainable_pct"] == 0


@pytest.mark.parametrize("weights", [True, False])
@pytest.mark.parametrize("users", [3, 8])
def test_changing_channels_leave_it_no_more_unfair_than_pf(users, weights):
    changes = NEAR_REAL_TIME | FLAT | {"min_users": users, "max_users": users, "power_dbm": 55}
    changes |= {"cells": 4, "duration_s": 10, "accepts_weights": weights}
    assert run("default", **changes)["unfair_pct"] < run("pf", **changes)["unfair_pct"] + 3


@pytest.mark.parametrize("weights", [True, False])
@pytest.mark.parametrize("scenario", ["mixed", "bursty"])
def test_finite_traffic_is_left_to_pf(scenario, weights):
    changes = NEAR_REAL_TIME | {"cells": 2, "duration_s": 5, "accepts_weights": weights}
    ours, pf = (run(name, scenario, **changes) for name in ("default", "pf"))
    for key in ("cell_mbps", "files_p5_rate_mbps", "files_p99_delay_ms", "video_p99_delay_ms"):
        assert (ours.get(key) or 0) == pytest.approx(pf.get(key) or 0, rel=0.02), key


def test_finite_traffic_is_found_without_backlog_flags():
    ran, controller = loop(3, base="mixed")
    _, control = drive(ran, controller, 150, lambda r: replace(r, backlogged=r.user_id > 0))
    assert (control.alpha == 1).all()
    assert (control.weights == 1).all()


def test_voice_keeps_its_priority_while_full_buffers_are_steered():
    changes = NEAR_REAL_TIME | {"voice": {"users": 4}, "full": {"users": 20}, "cells": 4}
    ours, pf = run("default", **changes), run("pf", **changes)
    assert ours["cell_mbps"] > 1.03 * pf["cell_mbps"]
    assert ours["voice_p99_delay_ms"] <= pf["voice_p99_delay_ms"]


@pytest.mark.parametrize("weights", [True, False])
def test_a_user_out_of_reach_is_reported_and_costs_the_others_nothing(weights):
    def outcome(backlogged):
        def padded(values, last):
            return np.append(values, np.array([[last]], values.dtype), axis=1)

        ran, _ = loop(min_users=20, max_users=20, accepts_weights=weights)
        controller = controller_for(replace(ran.shard, users=21))
        for _ in range(300):
            report = ran.step()
            answer = controller.answer(
                replace(
                    report,
                    user_id=padded(report.user_id, 999),
                    throughput_mbps=padded(report.throughput_mbps, 0),
                    capacity_mbps=padded(report.capacity_mbps, 0),
                    backlogged=padded(report.backlogged, backlogged),
                )
            )
            control = answer.control
            own = control.weights[:, :20] if weights else None
            ran.offer(replace(answer, control=replace(control, weights=own)))
        return control.cause[0], ran.cells.totals()["delivered_megabits"][0]

    (idle_cause, idle_megabits), (cause, megabits) = outcome(False), outcome(True)
    assert (idle_cause, cause) == (Cause.NONE, Cause.CHANNEL)
    assert megabits == pytest.approx(idle_megabits, rel=0.01)


def test_a_new_controller_takes_over_and_lost_controls_do_no_harm():
    ran, _ = loop(6, min_users=60, max_users=60)
    lost = np.random.default_rng(0).random(300) < 0.3
    for step in range(300):
        if step % 50 == 0:
            controller = controller_for(ran.shard)
        answer = controller.answer(ran.step())
        if not lost[step]:
            ran.offer(answer)
    totals = ran.cells.totals()
    assert totals["feasible_ttis"].sum() > 0.85 * totals["ttis"].sum()


def test_nothing_winds_up_while_controls_are_ignored():
    ran, controller = loop(min_users=30, max_users=30)
    report = ran.step(500)
    first, *_, last = (controller.answer(replace(report, slot=s)) for s in range(500, 9000, 10))
    np.testing.assert_allclose(last.control.weights, first.control.weights, rtol=1e-4)


@pytest.mark.parametrize("timing", [{"report_period": 1, "control_delay": 0}, {}])
def test_a_cell_that_loses_its_controller_starves_nobody(timing):
    ran, controller = loop(min_users=60, max_users=60, **timing)
    drive(ran, controller, 50)
    ran.step(3000)
    gauges = ran.cells.gauges()
    assert gauges["distance"][0] > -0.02
    assert gauges["p5_mbps"][0] > 0.15


@given(arrays(np.float32, 12, elements=st.floats(0.125, 20, width=32)), st.booleans())
def test_its_distance_is_that_of_the_kpis(mbps, lognormal):
    mbps[:2] = 0.125, 20
    users = np.zeros(12, USER)
    users["shaped"], users["by_share"] = np.arange(12) != 5, np.arange(12)
    count = shaping._rank(users, mbps)
    d, _ = line_distance(users["share"][users["by_share"][:count]], np.float32(1.2), lognormal)
    cdf = "lognormal" if lognormal else "empirical"
    assert d == pytest.approx(fairness.distance(mbps, users["shaped"], 1.2, cdf), abs=1e-4)


def _values(*values):
    return arrays(np.float32, (2, 5), elements=st.sampled_from(values))


_IDS = arrays(np.uint32, (2, 5), elements=st.integers(0, 2))
_MBPS, _TOLD = _values(0, 2**-100, 0.125, 3, 75, 1e6), _values(np.nan, 0, 2**-100, 1, 1e6)
_JUMPS = st.sampled_from([1, 10, 10**4, 10**15])


@settings(max_examples=40)
@given(
    st.lists(st.tuples(_JUMPS, _IDS, _MBPS, _MBPS, _IDS, _TOLD, _TOLD), min_size=1, max_size=6),
    st.booleans(),
    st.sampled_from(["empirical", "lognormal"]),
    st.sampled_from([0, 10_000]),
)
def test_any_reports_give_finite_controls_and_state(reports, weights, cdf, delay):
    shard = GpfShard(
        ran_id="r",
        cell_ids=(0, 1),
        users=5,
        accepts_weights=weights,
        cdf=cdf,
        control_delay=delay,
        targets={"slices.1.share": 1, "slices.2.total_guaranteed_mbps": 5},
    )
    controller, slot = controller_for(shard), 0
    for jump, user_id, throughput_mbps, capacity_mbps, slice_id, owed, measured in reports:
        slot += jump
        qos = UserQos(
            slice_id=slice_id,
            ue_id=np.full((2, 5), NO_UE, np.uint64),
            queue_bytes=measured,
            hol_delay_ms=measured[::-1],
            guaranteed_mbps=owed * (slice_id == 0),
            delay_budget_ms=owed[::-1] * (slice_id == 0),
            resource_share=measured.clip(0, 1),
        )
        report = GpfReport(
            slot=slot,
            applied_slot=slot - 1,
            applied=np.ones(2, bool),
            user_id=user_id,
            alpha=np.ones(2, np.float32),
            beta=np.ones(2, np.float32),
            throughput_mbps=throughput_mbps,
            capacity_mbps=capacity_mbps,
            backlogged=user_id > 0,
            qos=qos if jump != 10 else None,
        )
        control = controller.answer(report).control
        assert (control.weights is not None) == weights
        for state in (controller.policy._cells, controller.policy._users):
            for name in set(state.dtype.names) - {"parameters", "share"}:
                assert np.isfinite(state[name]).all(), name


def test_a_model_of_the_replaced_controller_is_refused_with_the_cause():
    old = Model.load(Path(__file__).parents[1] / "release/fixtures/models/gpf-default.onnx")
    with pytest.raises(ModelError, match=r"0\.1\.0 is for the controller that this one replaced"):
        validate_model(old, CONFIG)
