"""Beam traces from a Sionna RT scene, routes through it, and an array."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from fairbeam.arrays import Array, Floats
from fairbeam.errors import FairbeamError
from fairbeam.process.files import write_atomically
from fairbeam_sim.mmwave.array import Axis, beam_space
from fairbeam_sim.mmwave.codebook import CodebookSettings
from fairbeam_sim.mmwave.raytrace_site import draw_site
from fairbeam_sim.traces.beams import BeamTrace

MAX_ROWS, RANDOM_ROWS = 100_000, 1000
_RECEIVERS = 100  # per call of the solver
_SUBCARRIERS = 8
_LEAST_POWER = 1e-30


class RaytraceSettings(CodebookSettings):
    antennas: int = Field(32, ge=4, le=1024)
    planar: bool = True
    speed_mps: float = Field(10.0, ge=0.01, le=1000)
    slot_s: float = Field(0.02, ge=1e-5, le=10)
    """The time from one row to the next."""
    user_height_m: float = 1.5
    """The z of a route's points that give only x and y."""
    carrier_ghz: float = Field(28.0, ge=0.1, le=1000)
    bandwidth_mhz: float = Field(28.8, ge=0, le=10_000)
    """Over which a beam's power is averaged: by default an SSB at a spacing of 120 kHz."""
    depth: int = Field(3, ge=0, le=10)
    """The most reflections and refractions of a path."""
    rays: int = Field(20_000, ge=100, le=10_000_000)
    diffraction: bool = False


class Paths(NamedTuple):
    """As they leave the array, for a batch of R positions with up to P paths each."""

    direction: Floats
    """[R, P, 3]: unit vectors in the scene's axes."""
    gain: Array
    """complex [R, P], without the phase of the delay. 0 marks no path."""
    delay_s: Floats


def parse_point(text: str, name: str, default_z: float | None = None) -> Floats:
    try:
        point = [float(part) for part in text.split(",")]
    except ValueError:
        point = []
    if len(point) == 2 and default_z is not None:
        point.append(default_z)
    if len(point) != 3 or not all(abs(value) < 1e7 for value in point):
        form = "x,y,z" if default_z is None else "x,y or x,y,z"
        raise FairbeamError(f"{name}: '{text}' is not a point; give {form} in metres")
    return np.array(point)


def route_positions(text: str, settings: RaytraceSettings) -> Floats:
    """[rows, 3]: a position per slot along the straight lines between the points of `text`."""
    words = ",".join(part.strip() for part in text.split(",")).replace(";", " ").split()
    points = np.array([parse_point(word, "--route", settings.user_height_m) for word in words])
    passed_m = np.cumsum([0, *(np.linalg.norm(b - a) for a, b in pairwise(points))])
    rows = int(passed_m[-1] / (step_m := settings.speed_mps * settings.slot_s) + 1e-9) + 1
    if rows < 2:
        raise FairbeamError(f"--route: '{text}' needs two points at least {step_m:g} m apart")
    _check_rows(rows)
    return np.stack([np.interp(step_m * np.arange(rows), passed_m, x) for x in points.T], 1)


def random_site(scene: str, seed: int, settings: RaytraceSettings) -> tuple[Floats, list[Floats]]:
    """An array's position, and routes of at least RANDOM_ROWS rows in all on open ground."""
    loaded = _load_scene(_sionna(), scene, settings.carrier_ghz)
    length_m = RANDOM_ROWS * settings.speed_mps * settings.slot_s
    position, ends = draw_site(loaded, np.random.default_rng(seed), length_m)
    lines = (" ".join(f"{x},{y}" for x, y in points) for points in ends)
    return position, [route_positions(line, settings) for line in lines]


def beam_powers(
    paths: Paths, boresight: Floats, axes: tuple[Axis, Axis], settings: RaytraceSettings
) -> Floats:
    """[R, M]: each beam's path gain, linear. Columns run left to right, and rows upward."""
    right = np.cross(boresight, (0, 0, 1)) if boresight[:2].any() else np.array([0.0, -1.0, 0.0])
    frame = np.array([np.cross(right, boresight), right])
    sines = paths.direction @ (frame / np.linalg.norm(frame, axis=1, keepdims=True)).T
    offsets = (np.arange(_SUBCARRIERS) + 0.5) / _SUBCARRIERS - 0.5
    hertz = settings.carrier_ghz * 1e9 + settings.bandwidth_mhz * 1e6 * offsets
    gain = paths.gain[:, None] * np.exp(-2j * np.pi * hertz[:, None] * paths.delay_s[:, None])
    beams = len(axes[0].sines) * len(axes[1].sines)
    power = np.zeros((*gain.shape[:2], beams))
    beam_space(
        np.repeat(sines[:, None], _SUBCARRIERS, 1),
        gain,
        (axes[0].antennas, axes[1].antennas),
        (axes[0].table()[None], axes[1].table()[None]),
        np.full((len(gain), beams), math.sqrt(axes[0].antennas * axes[1].antennas)),
        np.zeros((*gain.shape[:2], 2, beams)),
        power,
    )
    return power.mean(1)


def raytrace(
    scene: str,
    position: Floats,
    look_at: Floats | None,
    routes: Sequence[Floats],
    settings: RaytraceSettings,
    progress: Callable[[int, int], None] | None = None,
) -> BeamTrace:
    """Each route is a pass. Positions that no path reaches are left out, and split their pass."""
    positions = np.concatenate(routes)
    _check_rows(len(positions))
    boresight = (positions.mean(0) if look_at is None else look_at) - position
    if not boresight.any():
        raise FairbeamError("--look-at must differ from --position")
    axes, batches = settings.axes(), []
    for paths in solve(scene, position, boresight, positions, settings):
        batches.append(beam_powers(paths, boresight, axes, settings))
        if progress:
            progress(sum(map(len, batches)), len(positions))
    return as_trace(np.concatenate(batches), [len(route) for route in routes], len(axes[0].sines))


def as_trace(power: Floats, route_rows: Sequence[int], codebook_rows: int) -> BeamTrace:
    """`power` [R, M] holds the routes one after the other."""
    reached = power.max(1) > _LEAST_POWER
    if np.count_nonzero(reached) < 2:
        raise FairbeamError("no path reaches the routes; is the array or the route in a building?")
    starts = ~np.r_[False, reached[:-1]]
    starts[np.cumsum(route_rows[:-1], dtype=int)] = True
    dropped = np.count_nonzero(~reached)
    return BeamTrace(
        10 * np.log10(power[reached].clip(_LEAST_POWER)).astype(np.float32),
        starts[reached].cumsum() - 1,
        codebook_rows,
        (f"left out {dropped:,} positions that no path reaches",) if dropped else (),
    )


def save(trace: BeamTrace, out: Path) -> None:
    file = io.BytesIO()
    np.savez_compressed(
        file,
        version=1,
        power_db=trace.power_db,
        sequence=trace.sequence,
        codebook_rows=trace.codebook_rows,
    )
    write_atomically(out, file.getvalue())


def solve(
    name: str, position: Floats, boresight: Floats, positions: Floats, settings: RaytraceSettings
) -> Iterator[Paths]:
    """The paths from one vertically polarised 3GPP element to isotropic users, batch by batch."""
    rt = _sionna()
    scene = _load_scene(rt, name, settings.carrier_ghz)
    scene.tx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="tr38901", polarization="V")
    scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    scene.add(rt.Transmitter("array", position.tolist(), look_at=(position + boresight).tolist()))
    solver = rt.PathSolver()
    for first in range(0, len(positions), _RECEIVERS):
        for old in list(scene.receivers):
            scene.remove(old)
        for index, point in enumerate(positions[first : first + _RECEIVERS].tolist()):
            scene.add(rt.Receiver(f"user-{index}", point))
        found = solver(
            scene,
            max_depth=settings.depth,
            samples_per_src=settings.rays,
            diffraction=settings.diffraction,
        )
        real, imaginary, zenith, azimuth, delay_s, valid = (
            np.array(part, np.float64).reshape(len(scene.receivers), part.shape[-1])
            for part in (*found.a, found.theta_t, found.phi_t, found.tau, found.valid)
        )
        level = np.sin(zenith)
        direction = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.cos(zenith)], -1)
        yield Paths(direction, (real + 1j * imaginary) * valid, delay_s)


def _check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise FairbeamError(
            f"the routes take {rows:,} rows, and the limit is {MAX_ROWS:,}; "
            "raise speed_mps or slot_s"
        )


def _sionna() -> Any:
    try:
        import sionna.rt
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and (error.name or "").startswith("sionna"):
            raise FairbeamError(
                "ray tracing needs Sionna RT: run pip install -e '.[raytrace]' in Fairbeam's folder"
            ) from None
        raise FairbeamError(
            "Sionna RT cannot start. Without a GPU it needs LLVM 19, whose library must be named "
            f"in DRJIT_LIBLLVM_PATH. It said: {error}"
        ) from None
    return sionna.rt


def _load_scene(rt: Any, name: str, carrier_ghz: float) -> Any:
    shipped = {k: v for k, v in vars(rt.scene).items() if isinstance(v, str) and v.endswith(".xml")}
    path = shipped.get(name.lower(), name)
    if not Path(path).is_file():
        raise FairbeamError(
            f"unknown scene '{name}'; give a Mitsuba XML file or one of {', '.join(shipped)}"
        )
    try:
        scene = rt.load_scene(path)
        scene.frequency = carrier_ghz * 1e9
    except (RuntimeError, ValueError, SyntaxError) as error:  # XML errors are syntax errors
        raise FairbeamError(f"cannot use scene '{name}' at {carrier_ghz:g} GHz: {error}") from None
    return scene
