"""What a RAN and an operator can expect of an agent, over real gRPC."""

import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from fairbeam.beam.spec import BEAM
from fairbeam.gpf.spec import GPF
from fairbeam.runtime.controller import Controller
from fairbeam.wire import limits
from fairbeam.wire.channel import open_channel
from fairbeam.wire.link import Link, RefusedError
from fairbeam_services.local.probes import fetch
from fairbeam_services.store.plans import ServingPlan
from fairbeam_services.store.redis import RedisStore
from fairbeam_services.store.store_keys import PolicyKeys
from tests.support.models import WIDE, constant_dqn, fragile_dqn
from tests.support.stream import Stream
from tests.support.waiting import eventually


@pytest.fixture
def connect(start_service, redis_server):
    with ExitStack() as stack:

        def connect(name, **settings):
            agent = start_service(name, redis_url=redis_server.url, **settings)
            return agent, stack.enter_context(open_channel(agent.target))

        yield connect


@pytest.fixture
def policy_keys(redis_server):
    policy_keys = PolicyKeys(RedisStore(redis_server.url), "beam", "dqn")
    policy_keys.put_model(1, constant_dqn(WIDE).data)
    policy_keys.put_plan(ServingPlan(incumbent=1, newest=1))
    return policy_keys


def test_health_reflection_and_xapp_endpoints(connect, redis_server):
    agent, channel = connect("gpf-controller", policy="pi")
    check = health_pb2.HealthCheckRequest(service="fairbeam.v1.GpfService")
    assert (
        health_pb2_grpc.HealthStub(channel).Check(check).status
        == health_pb2.HealthCheckResponse.SERVING
    )
    reflected = ProtoReflectionDescriptorDatabase(channel)
    assert "fairbeam.v1.GpfService" in reflected.get_services()
    assert (
        reflected.FindFileContainingSymbol("fairbeam.v1.GpfService").service[0].method[0].name
        == "Steer"
    )
    config = fetch(agent.http_port, "/ric/v1/config")
    assert config[0]["config"]["policy"] == "pi"
    assert redis_server.password not in json.dumps(config)


def test_a_malformed_report_ends_only_its_stream_and_yields_no_experience(connect, policy_keys):
    agent, channel = connect("beam-agent", policy="dqn")
    good, bad = Stream(channel, BEAM), Stream(channel, BEAM, ran_id="other")
    bad.ask()
    with pytest.raises(grpc.RpcError) as refusal:
        bad.ask(power=bad.report.power * np.nan)
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert refusal.value.details().startswith("power: ")
    assert good.ask().active.all()
    agent.stop()
    assert policy_keys.buffer_size() == 0


def test_only_applied_controls_yield_experience(connect, policy_keys):
    agent, channel = connect("beam-agent", policy="dqn")
    stream = Stream(channel, BEAM)
    scan = stream.ask().control.scan
    for applied in ([False, False], [False, False], [True, False], [True, True]):
        power = scan * np.float32(50)
        scan = stream.ask(applied=np.array(applied), scanned=scan, power=power).control.scan
    eventually(lambda: agent.metric("fairbeam_experience_rows_total") == 3 * stream.shard.users)


def test_the_newest_stream_wins_cell_by_cell(connect):
    _, channel = connect("gpf-controller", policy="pf")
    old = Stream(channel, GPF, cell_ids=(0, 1))
    new = Stream(channel, GPF, cell_ids=(1, 2))
    assert (old.ask().active.tolist(), new.ask().active.tolist()) == ([True, False], [True, True])
    newest = Stream(channel, GPF, cell_ids=(0, 3))
    with pytest.raises(grpc.RpcError) as ending:
        old.ask()
    assert ending.value.code() == grpc.StatusCode.ABORTED
    assert newest.ask().active.all()


def test_limits_on_streams_and_message_size(connect):
    _, channel = connect("gpf-controller", policy="pf", max_streams=1)
    stream = Stream(channel, GPF)
    with pytest.raises(grpc.RpcError, match="streams: the limit is 1"):
        Stream(channel, GPF, ran_id="other")
    stream.outbox.put(bytes(limits.MAX_MESSAGE_BYTES + 1))
    with pytest.raises(grpc.RpcError) as ending:
        stream.read()
    assert ending.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_model_that_fails_on_one_stream_is_replaced_only_there(connect, policy_keys):
    agent, channel = connect("beam-agent", policy="dqn")
    unlucky, other = Stream(channel, BEAM), Stream(channel, BEAM, ran_id="other")
    policy_keys.put_model(2, fragile_dqn().data)
    policy_keys.put_plan(ServingPlan(incumbent=2, newest=2, fallback=1))
    for stream in (unlucky, other):
        stream.until(lambda answer: answer.model_version[0] == 2)
    scanned = np.ones_like(unlucky.report.scanned)
    answer = unlucky.ask(scanned=scanned, power=scanned * np.float32(1e14))
    assert (answer.model_version.tolist(), answer.active.all()) == ([1, 1], True)
    assert other.ask().model_version.tolist() == [2, 2]
    assert agent.metric("fairbeam_policy_faults_total") == 1


def test_pause_hold_and_resume_one_cell(connect, cli, redis_server):
    _, channel = connect("gpf-controller", policy="pf")
    stream = Stream(channel, GPF)

    def cells_command(*words):
        return cli("cells", *words, "--redis", redis_server.url)

    eventually(lambda: json.loads(cells_command("list", "--json")[1])["cells"])
    assert "no gpf cell probe/7" in cells_command("pause", "gpf", "probe/7")[2]
    assert "--alpha" in cells_command("hold", "gpf", "probe/1", "--alpha", 99)[2]
    cells_command("hold", "gpf", "probe/1", "--alpha", 0.25)
    assert stream.until(lambda answer: answer.control.alpha.tolist() == [1, 0.25]).active.all()
    cells_command("pause", "gpf", "probe/1")
    stream.until(lambda answer: answer.active.tolist() == [True, False])

    redis_server.client.flushall()
    eventually(lambda: json.loads(cells_command("list", "--json")[1])["cells"])
    assert stream.ask().active.tolist() == [True, False]
    assert cells_command("resume", "gpf", "probe/1")[0] == 0
    assert stream.until(lambda answer: answer.active.all()).control.alpha.tolist() == [1, 1]


def test_held_beams_are_scanned_even_with_no_model(connect, cli, redis_server):
    cli(
        "cells",
        "hold",
        "beam",
        "probe/0",
        "--beams",
        "3,4",
        "--absent",
        "--redis",
        redis_server.url,
    )
    answer = Stream(connect("beam-agent", policy="dqn")[1], BEAM).ask()
    assert answer.active.tolist() == [True, False]
    assert np.flatnonzero(answer.control.scan[0, 1]).tolist() == [3, 4]


def test_the_measured_psb_is_only_for_cells_that_the_tracker_steers(connect, cli, redis_server):
    order = ("hold", "beam", "probe/0", "--beams", "3,4", "--absent")
    cli("cells", *order, "--redis", redis_server.url)
    agent, channel = connect("beam-agent", standalone=True)
    stream = Stream(channel, BEAM)

    def estimated(cell, applied):
        stream.ask(applied=np.array(applied))
        return agent.metric("fairbeam_beam_estimated_user_slots_total", cell=cell)

    assert eventually(lambda: estimated("1", [True, False]) is not None)
    assert estimated("1", [True, False]) == 0  # the RAN has kept to its own rule
    eventually(lambda: estimated("1", [True, True]))
    assert estimated("0", [True, True]) == 0
    assert stream.ask().control.psb_estimate is None


def test_a_policy_is_told_that_its_control_was_not_applied_in_a_held_cell(
    connect, cli, redis_server, monkeypatch
):
    cli("cells", "hold", "gpf", "probe/1", "--alpha", 2, "--absent", "--redis", redis_server.url)
    seen, answer = [], Controller.answer
    monkeypatch.setattr(Controller, "answer", lambda c, r: (seen.append(r), answer(c, r))[1])
    Stream(connect("gpf-controller", policy="pi")[1], GPF).ask(applied=np.ones(2, bool))
    assert seen[-1].applied.tolist() == [True, False]


def test_shadow_mode_decides_and_measures_but_applies_nothing(connect):
    agent, channel = connect("gpf-controller", policy="max-throughput", shadow=True)
    assert agent.metric("fairbeam_gpf_requested_alpha") is None  # missing is not zero
    stream = Stream(channel, GPF)
    assert not stream.ask().active.any()
    eventually(lambda: agent.metric("fairbeam_gpf_requested_beta", cell="0") == 1)
    assert agent.metric("fairbeam_gpf_requested_alpha", cell="0") == 0
    age = agent.metric("fairbeam_report_age_seconds")
    eventually(lambda: agent.metric("fairbeam_report_age_seconds") > age)


def test_a_link_says_why_it_was_refused_and_renews_its_stream(connect):
    agent, _ = connect("gpf-controller", policy="pf")
    shard, reports = GPF.probe({})
    report = next(reports)
    with Link(shard, agent.target, renew_s=0.01, stall_s=60) as link:
        for slot in range(10_000):
            assert link.exchange(replace(report, slot=slot), 60).slot == slot
            if link.streams > 3:
                break
        assert link.streams > 3
        with pytest.raises(RefusedError, match="alpha: element 0"):
            link.exchange(replace(report, slot=10_000, alpha=report.alpha - 5), 60)
        assert link.exchange(replace(report, slot=10_001), 60).active.all()


def test_a_replay_gives_the_same_controls_and_no_experience(
    connect, start_service, policy_keys, cli
):
    forgetful = {"policy": "dqn", "policy_settings": {"lost_db": 100}}  # it never calls a sweep
    agent, _ = connect("beam-agent", **forgetful)
    beam = {"target": agent.target, "scenario": "paper", "exploring": 0}
    simulator = start_service("simulator", clock="lock-step", beam=beam, gpf={"cells": 0})
    target = ("--target", agent.target)
    assert (
        "no report came"
        in cli("record", "beam", "--out", "x", "--cell", "a/1", "--duration", 0.2, *target)[2]
    )
    eventually(lambda: cli("record", "beam", "--out", "x", "--duration", 0.5, *target)[0] == 0)
    simulator.stop()
    agent.stop()
    stored = policy_keys.buffer_size()

    agent, _ = connect("beam-agent", **forgetful)
    replay = ("replay", "x", "--fast", "--json", "--target", agent.target)
    whole = json.loads(cli(*replay)[1])
    assert (whole["same_control_pct"], whole["file_cut_off"]) == (100, False)
    data = Path("x").read_bytes()
    Path("x").write_bytes(data[:-3])
    assert json.loads(cli(*replay)[1])["reports"] == whole["reports"] - 1
    Path("x").write_bytes(data.replace(b"recording 1", b"recording 2", 1))
    assert "unknown recording format 2" in cli(*replay)[2]
    agent.stop()
    assert policy_keys.buffer_size() == stored
