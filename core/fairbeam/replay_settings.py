"""Settings of the learners that replay their experience. Policies import this without torch."""

from typing import Annotated

from pydantic import Field

from fairbeam.policy import LearnerSettings

Rate = Annotated[float, Field(gt=0, le=1)]
RateFactor = Annotated[float, Field(gt=0, le=100)]
Share = Annotated[float, Field(ge=0, le=1)]
Discount = Annotated[float, Field(ge=0, lt=1)]
Rows = Annotated[int, Field(ge=1, le=10_000_000)]
Units = Annotated[int, Field(ge=1, le=1024)]


class ReplaySettings(LearnerSettings):
    learning_rate: Rate = 1e-3
    anneal_rows: Rows = 20_000
    """After this many rows of experience, rates fall as 1 / rows, down to a tenth."""
    batch_size: int = Field(256, ge=1, le=65_536)
    replay_rows: Rows = 1_000_000
