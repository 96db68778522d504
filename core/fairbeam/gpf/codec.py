"""The wire format of fairbeam.v1.GpfService."""

from typing import Any, cast, get_args

import numpy as np

from fairbeam.errors import FairbeamError, MessageError
from fairbeam.gpf.messages import (
    MAX_ALPHA,
    MAX_BETA,
    MAX_DELAY_MS,
    MAX_MBPS,
    MAX_QUEUE_BYTES,
    MAX_WEIGHT,
    NO_SLICE,
    NO_UE,
    Cdf,
    GpfControl,
    GpfObjective,
    GpfReport,
    GpfShard,
    missing_qos,
)
from fairbeam.gpf.targets import MAX_TARGETS, parse_targets
from fairbeam.lazy import lazy
from fairbeam.v1 import gpf_pb2
from fairbeam.wire import limits
from fairbeam.wire.codec import Codec, within
from fairbeam.wire.fields import F32, FLAG, U8, U32, pack, read_array, read_flags, read_floats

USER_WEIGHTS = "user-weights"
SLOT_US = (10, 1000)

U64 = np.dtype("<u8")
QOS_FIELDS: dict[str, tuple[np.dtype, float]] = {
    "slice_id": (U32, NO_SLICE - 1),
    "ue_id": (U64, NO_UE - 1),
    "queue_bytes": (F32, MAX_QUEUE_BYTES),
    "hol_delay_ms": (F32, MAX_DELAY_MS),
    "guaranteed_mbps": (F32, MAX_MBPS),
    "delay_budget_ms": (F32, MAX_DELAY_MS),
    "resource_share": (F32, 1),
}
"""The type and the largest value of each field of `UserQos`."""


class GpfCodec(Codec):
    shard = GpfShard
    objective = GpfObjective
    service = "fairbeam.v1.GpfService"
    rpc = "Steer"
    request = gpf_pb2.SteerRequest
    response = gpf_pb2.SteerResponse
    capabilities = (USER_WEIGHTS,)

    def _write_open(self, message: gpf_pb2.GpfOpen, shard: GpfShard) -> None:
        message.average_ttis = shard.average_ttis
        message.cdf = shard.cdf
        message.slot_us = shard.slot_us
        message.targets.update(shard.targets)
        if shard.accepts_weights:
            message.shard.capabilities.append(USER_WEIGHTS)

    def _read_open(self, message: gpf_pb2.GpfOpen, **common: Any) -> GpfShard:
        cdf = message.cdf or "empirical"
        if cdf not in get_args(Cdf):
            raise MessageError(f"cdf: {cdf[:64]!r} is not one of {', '.join(get_args(Cdf))}")
        within("targets", len(message.targets), 0, MAX_TARGETS)
        try:
            targets = parse_targets(message.targets).flat_targets()
        except FairbeamError as error:
            raise MessageError(f"targets: {str(error)[:200]}") from None
        return GpfShard(
            accepts_weights=USER_WEIGHTS in message.shard.capabilities,
            average_ttis=within(
                "average_ttis", message.average_ttis or 100, 2, limits.MAX_LAG_SLOTS
            ),
            cdf=cast(Cdf, cdf),
            slot_us=within("slot_us", message.slot_us or 1000, *SLOT_US),
            targets=targets,
            **common,
        )

    def _write_report(self, message: gpf_pb2.GpfReport, report: GpfReport) -> None:
        message.alpha = pack(report.alpha, F32)
        message.beta = pack(report.beta, F32)
        message.throughput_mbps = pack(report.throughput_mbps, F32)
        message.capacity_mbps = pack(report.capacity_mbps, F32)
        message.backlogged = pack(report.backlogged, FLAG)
        if report.qos is not None:
            message.qos.SetInParent()
            missing = missing_qos(*report.user_id.shape)
            for name, (dtype, _) in QOS_FIELDS.items():
                if (values := getattr(report.qos, name)) is not getattr(missing, name):
                    setattr(message.qos, name, pack(values, dtype))

    _read_report = staticmethod(lazy("fairbeam.gpf.reader:read_report"))

    def _write_control(self, message: gpf_pb2.GpfControl, control: GpfControl) -> None:
        message.alpha = pack(control.alpha, F32)
        message.beta = pack(control.beta, F32)
        message.weights = pack(control.weights, F32)
        message.attainable = pack(control.attainable, FLAG)
        if control.cause is not None:
            message.cause = pack(control.cause, U8)
        if control.unmet is not None:
            message.unmet = pack(control.unmet, U8)

    def _read_control(self, message: gpf_pb2.GpfControl, shard: GpfShard) -> GpfControl:
        shape = (shard.cells, shard.users)
        weights, attainable = message.weights, message.attainable
        cause, unmet = message.cause, message.unmet
        return GpfControl(
            read_floats("alpha", message.alpha, shape[:1], MAX_ALPHA),
            read_floats("beta", message.beta, shape[:1], MAX_BETA),
            read_floats("weights", weights, shape, MAX_WEIGHT) if weights else None,
            read_flags("attainable", attainable, shape[:1]) if attainable else None,
            read_array("cause", cause, U8, shape[:1]) if cause else None,
            read_array("unmet", unmet, U8, shape) if unmet else None,
        )
