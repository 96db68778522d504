"""Reports and controls of the beam tracker."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from fairbeam.arrays import Bools, Floats, Ints
from fairbeam.beam.powers import NOISE_DBM
from fairbeam.settings import Settings
from fairbeam.wire.limits import MAX_BEAMS
from fairbeam.wire.messages import Report, Shard, message


class BeamObjective(Settings):
    psb_target: float = Field(
        0.95,
        ge=0.5,
        le=0.999,
        description="The wanted share of slots in which the best beam is among those scanned.",
    )
    max_beams: int = Field(
        MAX_BEAMS, ge=1, le=MAX_BEAMS, description="The most beams scanned per user and slot."
    )


@dataclass(frozen=True, kw_only=True)
class BeamShard(Shard):
    beams: int
    codebook_rows: int = 1
    """More than 1 for a planar codebook, whose beams are numbered row by row."""
    circular: bool = False
    """Whether the last beam of a linear codebook neighbours the first."""
    noise_dbm: float = NOISE_DBM
    """What powers in dBm are measured against. They are converted before a policy sees them."""


@message(kw_only=True)
class BeamReport(Report):
    scanned: Bools
    """[C, U, M]: the beams scanned in this slot."""
    power: Floats
    """float32 [C, U, M]: linear, relative to the noise power; 0 where not `measured`."""
    rate: Floats
    """float32 [C, U]: bit/s/Hz net of overhead (Meng et al., eq. 16)."""
    reported: Bools | None = None
    """[C, U, M]: the scanned beams whose power is known; None means all. Unless the report was
    lost, the other scanned beams are weaker than these."""
    lost: Bools | None = None
    """[C, U]: the users whose report did not arrive. It needs `serving_beam`."""
    swept: Bools | None = None
    """[C, U]: where `scanned` includes a sweep that the RAN made on its own schedule."""
    serving_beam: Ints | None = None
    """[C, U]: the beam that serves each user, if the RAN names it. Policies read `serving`."""

    @property
    def serving(self) -> Ints:
        """[C, U]: the beam that the RAN named, or else the strongest reported."""
        return self.power.argmax(-1) if self.serving_beam is None else self.serving_beam

    @property
    def measured(self) -> Bools:
        """[C, U, M]: the beams that have a value in `power`."""
        known = self.scanned if self.reported is None else self.reported
        return known if self.lost is None else known & ~self.lost[..., None]

    @property
    def received(self) -> Bools:
        """[C, U]: the users whose report arrived."""
        return np.ones(self.user_id.shape, bool) if self.lost is None else ~self.lost


@message()
class BeamControl:
    scan: Bools
    """[C, U, M]: the beams to scan."""
    psb_estimate: Floats | None = None
    """float32 [C, U]: the policy's estimate of the probability that the best beam is in `scan`."""
    serve: Ints | None = None
    """[C, U]: the beam to serve while the control is in force; −1 for the strongest reported."""
    psb_low: Floats | None = None
    psb_high: Floats | None = None
    """float32 [C] each: the ends of a 95% interval of the PSB that the policy has measured."""
    attainable: Bools | None = None
    """[C]: false where `psb_target` cannot be met within `max_beams`."""
    held: Bools | None = None
    """[C]: the cells in which an operator has replaced the scan, so that no estimate is true."""
