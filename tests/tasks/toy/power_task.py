"""A third task, whole: each cell's one user gets just the transmit power that its SNR needs."""

from dataclasses import dataclass

import numpy as np
import power_pb2
from pydantic import Field

from fairbeam.policy import Algorithm, Policy
from fairbeam.settings import Settings
from fairbeam.tasks.kpis import Kpi, KpiTable
from fairbeam.tasks.spec import A1Type, Hold, Task
from fairbeam.wire.codec import Codec
from fairbeam.wire.fields import F32, pack, read_flags, read_floats, read_ids
from fairbeam.wire.messages import Report, Shard, message

MAX_POWER = 100.0


class PowerObjective(Settings):
    snr: float = Field(10.0, gt=0, description="The least SNR, linear.")


class PowerHold(Hold):
    power: float = Field(gt=0, le=MAX_POWER)


@dataclass(frozen=True, kw_only=True)
class PowerShard(Shard):
    pass


@message(kw_only=True)
class PowerReport(Report):
    power: np.ndarray
    snr: np.ndarray


@dataclass(frozen=True)
class PowerControl:
    power: np.ndarray


class PowerCodec(Codec):
    shard, objective = PowerShard, PowerObjective
    service, rpc = "toy.v1.PowerService", "Adjust"
    request, response = power_pb2.AdjustRequest, power_pb2.AdjustResponse

    def _write_open(self, message, shard):
        pass

    def _read_open(self, message, **common):
        return PowerShard(**common)

    def _write_report(self, message, report):
        message.power, message.snr = pack(report.power, F32), pack(report.snr, F32)

    def _read_report(self, message, shard, slot):
        return PowerReport(
            slot=slot,
            applied_slot=message.applied_slot,
            applied=read_flags("applied", message.applied, (shard.cells,)),
            user_id=read_ids("user_id", message.user_id, (shard.cells, 1)),
            power=read_floats("power", message.power, (shard.cells,), MAX_POWER),
            snr=read_floats("snr", message.snr, (shard.cells,), 1e9),
        )

    def _write_control(self, message, control):
        message.power = pack(control.power, F32)

    def _read_control(self, message, shard):
        return PowerControl(read_floats("power", message.power, (shard.cells,), MAX_POWER))


class Inversion(Policy):
    def decide(self, report, context):
        return PowerControl(1.25 * context.objective["snr"] * report.power / report.snr), None


DEFAULT = Algorithm("Invert the channel, with a margin.", Inversion, steers=True)


def observe(shard, objective, report, control):
    met = report.snr >= objective["snr"]
    ones = np.ones(shard.cells)
    counters = {"slots": ones, "covered_slots": met, "power_sum": report.power}
    return counters, {"users": ones, "attainable": ones, "power": report.power}


def hold(control, held):
    power = control.power.copy()
    for cell, values in held.items():
        power[cell] = values["power"]
    return PowerControl(power)


def probe(sizes):
    ones = np.ones(2, np.float32)
    common = {"applied_slot": -1, "applied": ones < 0, "user_id": np.ones((2, 1), np.uint32)}
    reports = (PowerReport(slot=slot, power=ones, snr=ones, **common) for slot in range(3))
    return PowerShard(ran_id="probe", cell_ids=(0, 1), users=1), reports


POWER = Task(
    name="power",
    title="Power control",
    service="power-controller",
    port=50053,
    codec=PowerCodec(),
    algorithms={"default": "power_task:DEFAULT"},
    a1_type=A1Type(id="toy_power_1.0.0", title="Power control"),
    kpis=KpiTable(
        Kpi(
            "covered_pct",
            "covered slots %",
            "Slots that met the SNR.",
            "covered_slots",
            ("slots",),
            100,
            role="goal",
        ),
        Kpi("mean_power", "mean power", "Linear.", "power_sum", ("slots",), role="cost"),
    ),
    plotted_gauges={"power": "Transmit power"},
    bounds=lambda shard, objective: (
        lambda control, report: PowerControl(control.power.clip(1e-3, MAX_POWER))
    ),
    neutral=lambda report: PowerControl(report.power),
    held=PowerHold,
    hold=hold,
    observe=observe,
    probe=probe,
    score=lambda shard, objective, report: 1.0 * (report.snr >= objective["snr"]),
    turn_slots=20,
)
