"""Reports and controls of the scheduler controller."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
from pydantic import Field

from fairbeam.arrays import Bools, Floats, Ints
from fairbeam.settings import Settings
from fairbeam.wire.messages import Report, Shard, message

TTI_S = 1e-3
MAX_ALPHA = 10.0
MAX_BETA = 1.0
MIN_WEIGHT = 1e-3
MAX_WEIGHT = 1e3
MAX_MBPS = 1e6
MAX_DELAY_MS = 1e9
MAX_QUEUE_BYTES = 1e12
NO_SLICE = (1 << 32) - 1
NO_UE = (1 << 64) - 1

Cdf: TypeAlias = Literal["empirical", "lognormal"]


class GpfObjective(Settings):
    line_slope: float = Field(
        1.0,  # as NGMN asks
        gt=0,
        le=1.4,
        description="The user at quantile F must get line_slope × F of the mean throughput.",
    )
    xi: float = Field(
        0.05,
        gt=0,
        le=1,
        description="How far beyond the line a cell may be before it is over-fair.",
    )
    max_cost: float = Field(
        0.1,
        ge=0,
        le=1,
        description="The share of proportional fair's cell throughput that fairness may cost.",
    )


@dataclass(frozen=True, kw_only=True)
class GpfShard(Shard):
    accepts_weights: bool = False
    average_ttis: int = 100
    cdf: Cdf = "empirical"
    slot_us: int = 1000
    targets: Mapping[str, float] = field(default_factory=dict)
    """What the RAN promises its users and slices, in the flat keys of `fairbeam.gpf.targets`."""

    @property
    def slot_ms(self) -> float:
        return self.slot_us / 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class UserQos:
    """[C, U] each. A missing float32 is NaN. Values at unused indices mean nothing."""

    slice_id: Ints
    """uint32, or NO_SLICE."""
    ue_id: Ints
    """uint64, or NO_UE: the number by which policies name the user."""
    queue_bytes: Floats
    hol_delay_ms: Floats
    """How long the oldest waiting packet has waited."""
    guaranteed_mbps: Floats
    delay_budget_ms: Floats
    resource_share: Floats
    """The user's share of the resource blocks, averaged like its throughput."""


@lru_cache(maxsize=64)
def missing_qos(cells: int, users: int) -> UserQos:
    """Every value missing. Fill some in with `dataclasses.replace`."""
    slice_id = np.full((cells, users), NO_SLICE, np.uint32)
    ue_id = np.full((cells, users), NO_UE, np.uint64)
    nan = np.full((cells, users), np.nan, np.float32)
    for array in (slice_id, ue_id, nan):
        array.setflags(write=False)
    return UserQos(
        slice_id=slice_id,
        ue_id=ue_id,
        queue_bytes=nan,
        hol_delay_ms=nan,
        guaranteed_mbps=nan,
        delay_budget_ms=nan,
        resource_share=nan,
    )


@message(kw_only=True)
class GpfReport(Report):
    alpha: Floats
    """float32 [C]: in force in this TTI."""
    beta: Floats
    throughput_mbps: Floats
    """float32 [C, U]: the scheduler's average T."""
    capacity_mbps: Floats
    """float32 [C, U]: what the latest CQI would carry on the whole band."""
    backlogged: Bools
    """[C, U]: users with data waiting, the only ones that count for fairness."""
    qos: UserQos | None = None
    """None if the RAN tells nothing of QoS."""


class Cause(IntEnum):
    """Why the fairness line cannot be met."""

    NONE = 0
    COST = 1
    """It would cost more than `max_cost`."""
    CHANNEL = 2
    """A user's channel is too weak."""
    CONTROL = 3
    """The RAN's controls are too coarse or too slow."""
    GUARANTEES = 4
    """Guarantees and slice shares leave too little."""
    TRAFFIC = 5
    """The buffers are not full: users get little because they ask for little."""

    @classmethod
    def _missing_(cls, value: object) -> "Cause":
        return cls.NONE  # a cause that a later release has added


class Unmet(IntFlag):
    """What cannot be met for a user."""

    RATE = 1
    DELAY = 2
    SHARE = 4
    """Its slice's share."""
    SLICE_RATE = 8
    """Its slice's total guaranteed rate."""


@message()
class GpfControl:
    """Each resource block goes to the largest weight × r^β / T^α."""

    alpha: Floats
    """float32 [C]."""
    beta: Floats
    weights: Floats | None = None
    """float32 [C, U], for the users of the answered report. None means all 1."""
    attainable: Bools | None = None
    """[C]: false where the policy finds that the fairness line cannot be met."""
    cause: Ints | None = None
    """uint8 [C]: a `Cause` where `attainable` is false, and elsewhere 0."""
    unmet: Ints | None = None
    """uint8 [C, U]: `Unmet` flags for the users of the answered report. None means all 0."""
