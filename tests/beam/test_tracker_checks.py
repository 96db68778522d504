"""The `default` tracker measures its PSB, whatever its network believes."""

import tracemalloc

import numpy as np
import pytest

from fairbeam.beam.algorithms.tracker import step
from fairbeam.beam.messages import BeamReport, BeamShard
from fairbeam.runtime.controller import Controller
from fairbeam.runtime.policy_config import PolicyConfig

BEAMS, USERS = 48, 16


def stubborn(features, far, *others):
    """A network that is sure of beam 0, and ranks the others by their numbers."""
    probability = 1e-4 * 0.8 ** np.arange(far.shape[1], dtype=np.float32)
    probability[0] = 1
    return [np.tile(probability / probability.sum(), (len(far), 1))]


def drive(powers, slots, network=stubborn, ran_sweeps=0, settings=None, **shard):
    """Returns the true PSB per cell over the second half, the last control, and the mean beams."""
    shard = BeamShard(**{"ran_id": "t", "cell_ids": (0,), "users": USERS, "beams": BEAMS} | shard)
    config = PolicyConfig.find("beam", "default", settings)
    controller = Controller(config, shard, np.random.default_rng(0))
    controller.route(network, np.ones(shard.cells, np.uint32), np.zeros(shard.cells, bool), 0)
    shape, rng = (shard.cells, shard.users, shard.beams), np.random.default_rng(0)
    user_id = np.arange(1, shard.cells * shard.users + 1, dtype=np.uint32).reshape(shape[:2])
    scan, hits, beams = np.ones(shape, bool), [], []
    for slot in range(slots):
        if ran_sweeps and slot % ran_sweeps == 0:
            scan = np.ones(shape, bool)
        power = powers(rng, shape).astype(np.float32)
        hits.append((power * scan).max(-1) == power.max(-1))
        beams.append(scan.sum(-1).mean())
        report = BeamReport(
            slot=slot,
            applied_slot=slot - 1,
            applied=np.ones(shard.cells, bool),
            user_id=user_id,
            scanned=scan,
            power=power * scan,
            rate=np.zeros(shape[:2], np.float32),
        )
        control = controller.answer(report).control
        scan = control.scan
    return np.mean(hits[slots // 2 :], (0, 2)), control, np.mean(beams[slots // 2 :])


def elsewhere(share, beams):
    """Beam 0 is the best, but for a `share` of scans, in which all of `beams` beat it."""

    def powers(rng, shape):
        power = 1 + rng.random(shape)
        power[..., 0] = 50
        power[..., beams] += 100 * (rng.random(shape[:2]) < share)[..., None]
        return power

    return powers


@pytest.mark.parametrize("beams", [[20], [45], list(range(10, 40))])
def test_misses_that_the_network_rules_out_are_measured_and_count_once(beams):
    shard = {"cell_ids": tuple(range(16)), "objective": {"psb_target": 0.5}}
    psb, control, _ = drive(elsewhere(0.15, beams), 600, **shard)
    assert 0.84 < psb.mean() < 0.88  # the checks themselves find a few
    assert control.psb_estimate.mean() == pytest.approx(psb.mean(), abs=0.03)
    assert np.mean((control.psb_low < psb) & (psb < control.psb_high)) > 0.85


def test_measured_misses_widen_the_scan_until_the_target_is_met():
    psb, control, beams = drive(elsewhere(0.3, [5]), 800)
    assert psb > 0.95
    assert beams < 0.8 * BEAMS
    assert control.attainable


def test_the_rans_own_sweeps_serve_as_checks():
    shard = {"objective": {"psb_target": 0.5}, "settings": {"check_factor": 0}}
    psb, control, _ = drive(elsewhere(0.2, [45]), 400, ran_sweeps=4, **shard)
    assert psb == pytest.approx(0.85, abs=0.02)
    assert control.psb_low < psb < control.psb_high < control.psb_low + 0.25


@pytest.mark.parametrize(("share", "attainable"), [(0.4, False), (0.0, True)])
def test_it_says_when_the_cap_makes_the_target_impossible(share, attainable):
    psb, control, _ = drive(elsewhere(share, [12]), 800, objective={"max_beams": 3})
    assert control.attainable == attainable == (psb > 0.95)
    assert control.psb_estimate.mean() == pytest.approx(psb.item(), abs=0.15)


def test_memory_is_bounded_whatever_the_delay():
    drive(elsewhere(0, []), 3, users=1)  # loading the compiled loops is not a stream's cost
    tracemalloc.start()
    drive(elsewhere(0, []), 40, users=64, beams=256, control_delay=10_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64 * (10_000 + 300 * 256) + 256_000  # the test's own arrays take 40 B per beam


def test_every_shard_shares_one_compiled_form_of_each_loop():
    """Otherwise a stream's first report would wait for the compiler."""
    drive(elsewhere(0, []), 3, users=1, beams=1)
    drive(elsewhere(0, []), 3, cell_ids=(7, 2**32 - 1), beams=12, codebook_rows=3, report_period=2)
    for loop in (step.observe, step.choose):
        assert len(loop.signatures) == 1
