"""Users that drive along streets, with a line of sight that gets blocked and two reflections."""

import math
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numba import njit
from pydantic import AfterValidator, Field

from fairbeam.arrays import Array, Bools, Floats, Ints
from fairbeam.settings import Settings
from fairbeam_sim.mmwave.array import Axis
from fairbeam_sim.mmwave.draws import Key, phasor, uniform


def ordered(span: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= span[0] <= span[1] <= 1e4:
        raise ValueError("must be [low, high], from 0 to 10,000")
    return span


Span = Annotated[tuple[float, float], AfterValidator(ordered)]
_Weaker = Annotated[float, Field(ge=-200, le=0)]


class StreetSettings(Settings):
    distance_m: Span = (10.0, 50.0)
    """From the array to a user's street, which runs parallel to it."""
    turn_deg: float = Field(60.0, ge=1, le=85)
    """The angle at which a user turns back."""
    speed_mps: Span = (1.0, 30.0)
    speed_hold_s: float = Field(5.0, gt=0)
    """The mean time until the target speed is redrawn."""
    acceleration_mps2: float = Field(3.0, ge=0)
    reflections_db: tuple[_Weaker, _Weaker] = (-10.0, -15.0)
    """Relative to the unblocked line of sight."""
    blockage_every_s: float = Field(4.0, gt=0)
    """The mean time from the end of one blockage to the next."""
    blockage_s: float = Field(0.3, gt=0)
    blockage_db: float = Field(20.0, ge=0, le=200)
    blockage_ramp_s: float = Field(0.05, gt=0)
    gap_share: float = Field(0.0, ge=0, le=1)
    """Of the slots, that follow a gap of up to 30 slots, as when a recording was interrupted."""
    height_m: float = Field(10.0, ge=0, le=1e4)
    """Of a planar array above its users. A linear array is level with them."""


class _Constants(NamedTuple):
    near_m: float
    far_m: float
    turn_tangent: float
    slow_mps: float
    fast_mps: float
    redraw_probability: float
    speed_step_mps: float
    first_reflection: float
    second_reflection: float
    block_probability: float
    clear_probability: float
    blockage_db: float
    ramp_step_db: float
    gap_share: float
    height_m: float
    amplitude_at_1m: float
    slot_s: float


_Record: TypeAlias = Any  # one element of a structured array
_USER = np.dtype(
    [
        *((name, "f8") for name in ("x_m", "y_m", "heading", "speed_mps", "target_mps", "loss_db")),
        ("blocked", "?"),
        ("bearing", "f8", 2),
        ("drift", "f8", 2),
    ],
    align=True,
)
_NEAREST_M, _LONGEST_GAP = 1.0, 30.0
_MIDPOINTS = (np.arange(200) + 0.5) / 200


class Street:
    paths = 3

    def __init__(
        self,
        settings: StreetSettings,
        shape: tuple[int, int],
        axes: tuple[Axis, Axis],
        snr_db: float,
        slot_s: float,
    ) -> None:
        self._users = np.zeros(shape, _USER)
        near_m, far_m = (max(metres, _NEAREST_M) for metres in settings.distance_m)
        tangent = math.tan(math.radians(settings.turn_deg))
        height_m = settings.height_m if axes[0].antennas > 1 else 0.0
        y_m = (near_m + (far_m - near_m) * _MIDPOINTS)[:, None]
        path_loss_db = 10 * np.log10(y_m**2 * (1 + (tangent * _MIDPOINTS) ** 2) + height_m**2)
        gain_db = snr_db + path_loss_db.mean() + sum(map(off_grid_loss_db, axes))
        self._constants = np.array(
            _Constants(
                near_m,
                far_m,
                tangent,
                *settings.speed_mps,
                -math.expm1(-slot_s / settings.speed_hold_s),
                settings.acceleration_mps2 * slot_s,
                10 ** (settings.reflections_db[0] / 20),
                10 ** (settings.reflections_db[1] / 20),
                min(slot_s / settings.blockage_every_s, 1),
                min(slot_s / settings.blockage_s, 1),
                settings.blockage_db,
                settings.blockage_db * slot_s / settings.blockage_ramp_s,
                settings.gap_share,
                height_m,
                10 ** (gain_db / 20),
                slot_s,
            ),
            [(name, "f8") for name in _Constants._fields],
        )[()]

    def move(self, keys: Ints, fresh: Bools, paths: Floats, gain: Array) -> None:
        _move(keys, fresh, self._users, self._constants, paths, gain)


def off_grid_loss_db(axis: Axis) -> float:
    """The mean loss to a path that lies anywhere between two beams."""
    if axis.antennas == 1:
        return 0.0
    return float(-20 * np.log10(np.sinc(_MIDPOINTS / 2 * axis.antennas / len(axis.sines))).mean())


@njit(cache=True)
def _move(
    keys: Ints, fresh: Bools, users: Array, street: _Record, paths: Floats, gain: Array
) -> None:
    for index in np.ndindex(keys.shape):
        if fresh[index]:
            _arrive(keys[index], users[index], street)
        else:
            _drive(keys[index], users[index], street)
        _propagate(keys[index], users[index], street, paths[index], gain[index])


@njit(cache=True)
def _arrive(key: Key, user: _Record, street: _Record) -> None:
    user["y_m"] = uniform(key, 0, street["near_m"], street["far_m"])
    user["x_m"] = uniform(key, 1, -1.0, 1.0) * user["y_m"] * street["turn_tangent"]
    user["heading"] = 1.0 if uniform(key, 2) < 0.5 else -1.0
    user["speed_mps"] = user["target_mps"] = uniform(key, 3, street["slow_mps"], street["fast_mps"])
    blocked_share = street["block_probability"] / (
        street["block_probability"] + street["clear_probability"]
    )
    user["blocked"] = uniform(key, 4) < blocked_share
    user["loss_db"] = street["blockage_db"] * user["blocked"]
    for path in range(2):
        user["bearing"][path] = uniform(key, 5 + path, -math.pi / 4, math.pi / 4)
        user["drift"][path] = uniform(key, 7 + path, -0.5, 0.5)


@njit(cache=True)
def _drive(key: Key, user: _Record, street: _Record) -> None:
    if uniform(key, 0) < street["redraw_probability"]:
        user["target_mps"] = uniform(key, 1, street["slow_mps"], street["fast_mps"])
    user["speed_mps"] = approach(user["speed_mps"], user["target_mps"], street["speed_step_mps"])
    slots = uniform(key, 4, 2.0, _LONGEST_GAP) if uniform(key, 3) < street["gap_share"] else 1.0
    user["x_m"] += user["heading"] * user["speed_mps"] * street["slot_s"] * slots
    end_m = user["y_m"] * street["turn_tangent"]
    if abs(user["x_m"]) > end_m:
        user["x_m"] = user["heading"] * max(2 * end_m - abs(user["x_m"]), -end_m)
        user["heading"] = -user["heading"]
    if uniform(key, 2) < (
        street["clear_probability"] if user["blocked"] else street["block_probability"]
    ):
        user["blocked"] = not user["blocked"]
    wanted_db = street["blockage_db"] * user["blocked"]
    user["loss_db"] = approach(user["loss_db"], wanted_db, street["ramp_step_db"])


@njit(cache=True)
def approach(value: float, target: float, step: float) -> float:
    return min(max(target, value - step), value + step)


@njit(cache=True)
def _propagate(key: Key, user: _Record, street: _Record, paths: Floats, gain: Array) -> None:
    """Set the paths. A user moves many wavelengths per slot, so their phases are redrawn."""
    distance_m = math.sqrt(user["x_m"] ** 2 + user["y_m"] ** 2 + street["height_m"] ** 2)
    amplitude = street["amplitude_at_1m"] / distance_m
    paths[:, 0] = -street["height_m"] / distance_m
    paths[0, 1] = user["x_m"] / distance_m
    gain[0] = amplitude * 10 ** (-user["loss_db"] / 20) * phasor(key, 10)
    angle = math.atan2(user["x_m"], user["y_m"])
    level = math.sqrt(1 - paths[0, 0] ** 2)
    for path, relative in enumerate((street["first_reflection"], street["second_reflection"])):
        paths[1 + path, 1] = level * math.sin(user["bearing"][path] + user["drift"][path] * angle)
        gain[1 + path] = amplitude * relative * phasor(key, 11 + path)
