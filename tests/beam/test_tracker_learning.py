"""Audits, and what the `default` tracker's learner makes of them."""

import numpy as np
import pytest

from fairbeam.beam.algorithms.tracker.audits import log_likelihoods, mirror
from fairbeam.beam.algorithms.tracker.in_flight import Readings
from fairbeam.beam.algorithms.tracker.memory import Memory, observe
from fairbeam.beam.messages import BeamShard
from fairbeam.errors import FairbeamError
from fairbeam.learning.learner import build_learner
from fairbeam.runtime.controller import Controller
from fairbeam.runtime.policy_config import PolicyConfig
from fairbeam_sim.offline import evaluate, train
from fairbeam_sim.ran import Ran
from fairbeam_sim.scenarios import load_scenario

CONFIG = PolicyConfig.find("beam", "default")
MODEL = CONFIG.pretrained()


def audited(slots, rate, explore=(True, True), **changes):
    """The cells, and the experience that they gave."""
    scenario = load_scenario("beam", changes=changes)
    ran = Ran(scenario.build(1, range(len(explore)), explore=explore, log=True))
    controller = Controller(CONFIG, ran.shard, np.random.default_rng(0), learning=True)
    controller.route(MODEL, np.ones(len(explore), np.uint32), np.array(explore), rate)
    batches = []
    for _ in range(slots):
        report = ran.step()
        ran.offer(controller.answer(report))
        batches.append(controller.experience(report))
    return ran.cells, [batch for batch in batches if batch]


def test_audits_are_charged_and_keep_to_cells_that_allow_them():
    cells, batches = audited(200, 0.1, (True, False))
    sweeps = cells.log()["scanned"][1:].all(-1).sum((0, 2))
    rows = sum(len(batch["power"]) for batch in batches)
    assert 50 < rows <= sweeps[0] < 110
    assert sweeps[1] < 15  # its checks
    assert cells.totals()["scanned_beams"][0] > 64 * rows


def test_wide_plans_are_audited_more_unless_audits_are_off():
    def rows(rate, **changes):
        return sum(len(batch["power"]) for batch in audited(150, rate, **changes)[1])

    hard = {"motion": "hops", "hops": {"reach": 10, "decay": 0.3}}
    assert rows(0.01, **hard) > 3 * rows(0.01) > 0
    assert rows(1e-9, **hard) == 0


def test_experience_holds_only_what_was_scanned_within_the_cap():
    for batch in audited(20, 1.0, max_beams=6, control_delay=2)[1]:
        assert (batch["scanned"].sum(1) == 6).all()
        assert not batch["power"][~batch["scanned"]].any()


def test_audits_leave_the_trackers_memory_as_it_would_have_been():
    scanned_last_slot = audited(30, 1.0)[1][-1]["far"][..., 1] > 0.5
    assert np.median(scanned_last_slot.sum(1)) < 6


def test_it_learns_from_random_weights():
    plan = {"train_steps": 150, "train_cells": 32, "curriculum": [{}], "batch_size": 128}
    plan |= {"from_scratch": True, "updates_per_step": 2}
    policy_config, scenario = (
        PolicyConfig.find("beam", "default", plan),
        load_scenario("beam", "paper"),
    )
    model = train(policy_config, scenario, 0)
    scored = load_scenario("beam", "paper", {"cells": 8, "duration_s": 3})
    kpis = evaluate(policy_config, scored, 1000, model).kpis
    assert kpis["psb_pct"] > 94
    assert kpis["beams_per_slot"] < 6
    assert model.info.exploration == 0.01


def test_training_on_a_trace_beats_the_window_on_another_and_repeats(tmp_path):
    for seed, name in enumerate(["seen.npz", "unseen.npz"]):
        rng = np.random.default_rng(seed)
        paths = [
            np.linspace(2, 29, rng.integers(12, 30))[:: rng.choice((1, -1))] for _ in range(20)
        ]
        power_db = 9 * np.exp(-(((np.arange(32) - np.concatenate(paths)[:, None]) / 3) ** 2))
        sequence = np.repeat(np.arange(20), [len(path) for path in paths])
        np.savez(tmp_path / name, power_db=power_db - 70, sequence=sequence)
    seen, unseen = (load_scenario("beam", trace=[tmp_path / n]) for n in ("seen.npz", "unseen.npz"))

    def trained(steps):
        plan = {"train_steps": steps, "curriculum": [{"vary_passes": True}], "batch_size": 128}
        plan |= {"from_scratch": True, "updates_per_step": 2}
        return train(PolicyConfig.find("beam", "default", plan), seen, 0)

    ours = evaluate(CONFIG, unseen, 0, trained(200)).kpis
    window = evaluate(PolicyConfig.find("beam", "window", {"width": 3}), unseen, 0).kpis
    assert ours["psb_pct"] > 95 > window["psb_pct"]
    assert ours["beams_per_slot"] < 7
    assert trained(3).data == trained(3).data


def test_a_warm_start_takes_any_codebooks_and_stays_good():
    cells, batches = audited(60, 0.5)
    learner = build_learner(CONFIG, cells.shard)
    assert learner.exploration == 1
    learner.start_from(MODEL)
    for batch in batches + audited(30, 0.5, antennas=24, users=3)[1]:
        learner.add(batch)
        learner.update()
    model = learner.model()
    assert learner.updates > 70
    assert model.info.exploration == 0.01
    scenario = load_scenario("beam", changes={"cells": 8, "duration_s": 3})
    before, after = (evaluate(CONFIG, scenario, 1000, m).kpis for m in (MODEL, model))
    assert after != before
    assert after["psb_pct"] > before["psb_pct"] - 2
    assert after["beams_per_slot"] < 1.15 * before["beams_per_slot"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: rows | {"near_taps": rows["near_taps"] + 100},
        lambda rows: rows | {"power": -rows["power"]},
        lambda rows: rows | {"far": rows["far"][:, :10]},
        lambda rows: rows | {"features": rows["features"] * np.nan},
        lambda rows: {"state": rows["features"]},
    ],
)
def test_bad_experience_is_refused(spoil):
    cells, batches = audited(3, 1.0)
    with pytest.raises(FairbeamError, match="experience"):
        build_learner(CONFIG, cells.shard).add(spoil(dict(batches[0])))


def test_mirrored_features_are_those_of_the_mirrored_scans():
    shard = BeamShard(ran_id="test", cell_ids=(0,), users=2, beams=40)
    view, readings, rng = Memory.of(shard), Readings.of(shard), np.random.default_rng(0)
    for slot in range(5):
        power = rng.exponential(50, 40) * (rng.random(40) < 0.5)
        readings.power[:] = power, power[::-1]
        readings.strongest[:], readings.fresh[:] = readings.power.argmax(1), slot == 0
        readings.read_beams[:] = (readings.power == 0).argsort(1, kind="stable")
        readings.read_count[:] = np.count_nonzero(readings.power, 1)
        observe(readings, view)
    mirror(view.features, [view.near_taps, view.home_taps], np.array([1]))
    np.testing.assert_allclose(view.features[0], view.features[1], atol=1e-5)
    for taps in (view.near_taps, view.home_taps):
        np.testing.assert_array_equal(taps[1], taps[0, ::-1])


def test_a_near_tie_is_doubted_only_in_a_noisy_sweep():
    power = np.array([np.random.default_rng(0).exponential(1, 64), np.ones(64)], np.float32)
    power[:, :2] = 100, 98
    np.testing.assert_allclose(
        np.exp(log_likelihoods(power)[:, :2]), [[1, 0.55], [1, 0]], atol=0.01
    )
