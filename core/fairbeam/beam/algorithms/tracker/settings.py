"""The settings of the `default` beam tracker."""

from collections.abc import Set
from typing import Annotated, Any

from pydantic import Field

from fairbeam.beam.algorithms.tracker.curriculum import OWN_WORLD, WORLD_KEYS, WORLDS
from fairbeam.policy import LearnerSettings


class TrackerSettings(LearnerSettings):
    miss_share: float = Field(0.6, ge=0.01, le=1)
    """The share of the PSB target's allowed misses that the tracker aims at. The rest is margin."""
    check_factor: float = Field(1.0, ge=0, le=10)
    """Scales the rate of checks. With 0, only the RAN's own sweeps and audits measure the PSB."""
    backlog_weight: float = Field(0.5, ge=0, le=10)
    """The share of a beam's probability, summed since its last scan, that adds to its priority."""
    search_gain: float = Field(50.0, ge=0, le=1e4)
    """A user with the miss probability m has its threshold divided by 1 + search_gain × m²."""
    audit_rate: float = Field(0.01, ge=0, le=1)
    """The least share of scans that are full sweeps on explorable cells, once it is trained."""
    hidden: tuple[Annotated[int, Field(ge=1, le=2048)], ...] = Field((64, 64), min_length=1)
    batch_size: int = Field(256, ge=1, le=1 << 16)
    """Audits per gradient step in `fairbeam train`."""
    learning_rate: float = Field(2e-3, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    replay_rows: int = Field(65_536, ge=4096, le=1 << 24)
    """Audits kept, at 3 KB each."""

    from_scratch: bool = False
    """Whether `fairbeam train` starts from random weights, as it does if `hidden` is set."""
    capped_cells: int = Field(0, ge=0)
    """How many of each world's training cells plan at most 1 to 4 beams. Their audits are whole."""
    train_steps: int = Field(500, ge=1)
    train_cells: int = Field(8, ge=1)
    updates_per_step: float = Field(5.0, gt=0)
    publish_every: int = Field(30, ge=1)
    episode_steps: int = Field(900, ge=0)
    curriculum: tuple[dict[str, Any], ...] = WORLDS
    live_rows_per_update: int = Field(4, ge=1)

    @property
    def starts_from_pretrained(self) -> bool:
        return not self.from_scratch and "hidden" not in self.model_fields_set

    def curriculum_for(self, given: Set[str]) -> tuple[dict[str, Any], ...]:
        own = given & WORLD_KEYS and "curriculum" not in self.model_fields_set
        return OWN_WORLD if own else self.curriculum
