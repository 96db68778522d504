"""Reads and checks a scheduler report. The client never imports this."""

import numpy as np

from fairbeam.gpf.codec import QOS_FIELDS
from fairbeam.gpf.messages import (
    MAX_ALPHA,
    MAX_BETA,
    MAX_MBPS,
    GpfReport,
    GpfShard,
    UserQos,
    missing_qos,
)
from fairbeam.v1 import gpf_pb2
from fairbeam.wire.field_table import CELLS, USERS, Field, FieldTable
from fairbeam.wire.fields import F32, FLAG, U32

_REPORT = FieldTable(
    Field("user_id", U32, USERS),
    Field("alpha", F32, CELLS, MAX_ALPHA),
    Field("beta", F32, CELLS, MAX_BETA),
    Field("throughput_mbps", F32, USERS, MAX_MBPS),
    Field("capacity_mbps", F32, USERS, MAX_MBPS),
    Field("applied", FLAG, CELLS, optional=True),
    Field("backlogged", FLAG, USERS, optional=True),
)
_QOS = FieldTable(
    *(
        Field(name, dtype, USERS, most, optional=True, nan=True)
        for name, (dtype, most) in QOS_FIELDS.items()
    ),
    prefix="qos.",
)


def read_report(message: gpf_pb2.GpfReport, shard: GpfShard, slot: int) -> GpfReport:
    shape = (shard.cells, shard.users, 1)
    user_id, alpha, beta, throughput, capacity, applied, backlogged = _REPORT.read(message, shape)
    return GpfReport(
        slot=slot,
        applied_slot=message.applied_slot,
        applied=np.zeros(shard.cells, bool) if applied is None else applied,
        user_id=user_id,
        alpha=alpha,
        beta=beta,
        throughput_mbps=throughput,
        capacity_mbps=capacity,
        backlogged=user_id != 0 if backlogged is None else np.logical_and(backlogged, user_id),
        qos=_read_qos(message.qos, shape) if message.HasField("qos") else None,
    )


def _read_qos(message: gpf_pb2.UserQos, shape: tuple[int, int, int]) -> UserQos:
    missing, given = (
        missing_qos(*shape[:2]),
        zip(QOS_FIELDS, _QOS.read(message, shape), strict=True),
    )
    return UserQos(**{k: getattr(missing, k) if values is None else values for k, values in given})
