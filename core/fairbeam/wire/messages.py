"""What a RAN and an xApp tell each other, in the parts that both tasks share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar, dataclass_transform

from fairbeam.arrays import Bools, Floats, Ints

C = TypeVar("C")


@dataclass_transform(frozen_default=True)
def message(*, kw_only: bool = False) -> Callable[[type[C]], type[C]]:
    """A dataclass that only type checkers hold frozen, so it is built in a third of the time."""
    return dataclass(slots=True, kw_only=kw_only)


@dataclass(frozen=True, kw_only=True)
class Shard:
    """A fixed group of cells that report together."""

    ran_id: str
    cell_ids: tuple[int, ...]
    users: int
    """U, the most users per cell. A user keeps its index for as long as it is attached."""
    explore: tuple[bool, ...] = ()
    """Per cell, whether it may be explored. Empty means that none may."""
    report_period: int = 1
    control_delay: int = 0
    """A control that answers slot t first acts in slot t + 1 + control_delay."""
    objective: Mapping[str, float] = field(default_factory=dict)
    """What the RAN wants, where that differs from the task's default objective."""
    replayed: bool = False
    """The reports are a recording: nothing may be learned from them."""

    @property
    def cells(self) -> int:
        return len(self.cell_ids)

    @property
    def explorable(self) -> tuple[bool, ...]:
        return self.explore or (False,) * self.cells


@message(kw_only=True)
class Report:
    """What the base stations of a shard know at the end of `slot`. Never write to its arrays."""

    slot: int
    applied_slot: int
    """The slot answered by the control that was in force in `slot`."""
    applied: Bools
    """[C]: where that control was applied, and not the RAN's own rule."""
    user_id: Ints
    """uint32 [C, U]: 0 marks an unused index, and a changed id a new user."""


@message(kw_only=True)
class Answer(Generic[C]):
    """A control, with when and where it may be applied."""

    slot: int
    """The slot of the report that it answers."""
    valid_until_slot: int
    active: Bools
    """[C]: false where the RAN must keep to its own rule."""
    model_version: Ints
    """uint32 [C]: 0 where no model was used."""
    control: C
    objective: Mapping[str, Floats] | None = None
    """[C] per key; present in the first answer and whenever the objective changes."""
