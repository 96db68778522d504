"""NR's beam reports, on the wire and through the client for one cell."""

from dataclasses import fields, replace

import numpy as np
import pytest

from fairbeam.beam.messages import BeamControl
from fairbeam.beam.spec import BEAM
from fairbeam.client import BeamClient
from fairbeam.errors import FairbeamError, MessageError, ModelError
from fairbeam.runtime.controller import Controller
from fairbeam.wire.messages import Answer
from fairbeam_sim.ran import Ran
from fairbeam_sim.scenarios import load_scenario

PATIENT = {"deadline_s": 60, "connect_s": 60}
CODEC = BEAM.codec


@pytest.fixture(scope="module")
def example():
    changes = {"sweep_period": 1, "reports": {"loss": 0.5}}
    ran = Ran(load_scenario("beam", "nr", changes).build(1, [0, 1]))
    ran.step()
    return ran.shard, ran.step()


def decoded(example, **changes):
    shard, report = example
    request = CODEC.request.FromString(CODEC.encode_report(report))
    for name, value in changes.items():
        setattr(request.report, name, value if isinstance(value, bytes) else value.tobytes())
    return CODEC.decode_report(request.SerializeToString(), shard)


def assert_same(a, b):
    for field in fields(a):
        np.testing.assert_array_equal(getattr(a, field.name), getattr(b, field.name), field.name)


def test_a_report_survives_the_wire_in_either_unit(example):
    report = example[1]
    assert 0 < report.lost.sum() < 8
    assert_same(decoded(example), report)
    dbm = 10 * np.log10(np.where(report.measured, report.power, np.nan)) - 113
    np.testing.assert_allclose(decoded(example, power=b"", power_dbm=dbm).power, report.power, 1e-5)
    junk = np.where(report.measured, report.power, -7)
    assert_same(decoded(example, power=junk), report)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"power": np.full(256, -80, "f4")}, "^power: .* as power_dbm"),
        ({"power": np.full(256, 1e-8, "f4")}, "^power: .* looks like dBm"),
        ({"power_dbm": np.full(256, -80, "f4")}, "^power: send either"),
        ({"power": b"", "power_dbm": np.full(256, 20, "f4")}, "^power_dbm: .* is 20"),
        ({"power": b"", "power_dbm": np.full(256, np.nan, "f4")}, "^power_dbm: .* is nan"),
        ({"power": b"", "power_dbm": np.full(9, -80, "f4")}, "^power_dbm: got 36 bytes"),
        ({"scanned": bytes(256)}, "^reported: "),
        ({"serving": b""}, "^serving: "),
        ({"serving": np.full(8, 32, "i4")}, "^serving: .* is 32"),
        ({"serving": np.full(8, -1, "i4")}, "^serving: .* is -1"),
        ({"swept": b"\1"}, "^swept: "),
    ],
)
def test_a_malformed_report_is_refused_by_field(example, changes, cause):
    with pytest.raises(MessageError, match=cause):
        decoded(example, **changes)


def control_of(report):
    low, high = np.float32([[0.5, 0.75], [0.75, 1]])
    serve = np.where(report.lost, -1, report.serving)
    return BeamControl(report.scanned, None, serve, low, high, np.array([False, True]))


def test_a_controls_details_survive_the_cap_and_the_wire_and_are_exported(example):
    shard, report = example
    objective = BEAM.stack_objectives(shard, [{"max_beams": 3}] * 2)
    bound, asked = BEAM.bounds(shard, objective), control_of(report)
    control = bound(asked, report)
    assert_same(replace(control, scan=asked.scan), asked)
    assert (control.scan.sum(-1) == 3).all()
    on = np.ones(2, bool)
    answer = Answer(slot=1, valid_until_slot=2, active=on, model_version=on, control=control)
    assert_same(CODEC.decode_answer(CODEC.encode_answer(answer), shard).control, control)
    gauges = BEAM.observe(shard, objective, replace(report, applied=on), control)[1]
    assert [gauges[key][0] for key in ("psb_low", "psb_high", "attainable")] == [0.5, 0.75, False]
    assert (BEAM.hold(control, {0: {"beams": [1]}}).serve[0] == -1).all()
    with pytest.raises(ModelError, match="serve"):
        bound(replace(asked, serve=asked.serve + 40), report)


def test_the_client_speaks_nr(beam_agent, sent):
    with BeamClient(beam_agent.target, beams=16, max_users=3, noise_dbm=-100, **PATIENT) as xapp:
        everything = dict.fromkeys("abc", range(16))
        heard = {"a": {3: -70, 4: -80}, "b": {12: -90}}
        xapp.report(0, rsrp_dbm=heard, scanned=everything, lost=["c"], swept=True)
        beams = xapp.control(1).beams
        assert beams == {"a": [1, 2, 3, 4, 5], "b": [10, 11, 12, 13, 14]}  # c was never heard
        xapp.report(1, rsrp_dbm={"b": {11: -90}, "c": {0: -90}}, scanned=beams, lost={"a"})
        assert [own[2] for own in xapp.control(2).beams.values()] == [3, 11, 2]
        xapp.report(2, {"b": {11: 9}}, serving={"b": 8})
        assert xapp.control(3).beams == {"b": [6, 7, 8, 9, 10]}
    assert sent[0].power[0, 0, 2:5].tolist() == [0, 1000, 100]
    assert sent[0].scanned.all() and sent[0].swept.all()
    assert sent[1].measured.sum(-1).tolist() == [[0, 1, 1]]
    assert sent[1].rate[0, 0] == sent[0].rate[0, 0] > 0


def test_the_client_hands_on_a_controls_details(beam_agent, monkeypatch):
    def with_details(self, report, control, active):
        low, high = np.float32([[0.5], [0.75]])
        control = BeamControl(control.scan, None, np.array([[-1, 7]]), low, high, ~active)
        return wrap(self, report, control, active)

    wrap = Controller._wrap
    monkeypatch.setattr(Controller, "_wrap", with_details)
    with BeamClient(beam_agent.target, beams=16, max_users=2, **PATIENT) as xapp:
        xapp.report(0, {"a": {3: 20}, "b": {8: 20}})
        scan = xapp.control(1)
    assert (scan.serve, scan.psb_interval, scan.attainable) == ({"b": 7}, (0.5, 0.75), False)


def test_a_wrong_unit_is_named_but_a_later_outage_is_not_one(beam_agent):
    with BeamClient(beam_agent.target, beams=8, **PATIENT) as xapp:
        for cause, arguments in {
            "at most -61, which looks like dBm.*rsrp_dbm": {"snr_db": {0: {1: -61, 2: -75}}},
            "rsrp_dbm of user 0 on beam 1 is 25.*as snr_db": {"rsrp_dbm": {0: {1: 25}}},
            "either snr_db or rsrp_dbm": {},
            "snr_db must hold numbers": {"snr_db": {0: {1: "9"}}},
            "serving of user 0 is 8": {"snr_db": {0: {1: 9}}, "serving": {0: 8}},
            "user 1 is scanned": {"snr_db": {0: {1: 9}}, "scanned": {1: [2]}},
            "has beam 9": {"snr_db": {0: {1: 9}}, "scanned": {0: [9]}},
        }.items():
            with pytest.raises(FairbeamError, match=cause):
                xapp.report(0, **arguments)
        xapp.report(0, {0: {1: 9}})
        assert xapp.control(1)
        xapp.report(1, {0: {1: -61}})
        assert xapp.control(2)
