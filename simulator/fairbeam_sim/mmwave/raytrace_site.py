"""Draws a mast and routes on the open ground of a Sionna RT scene."""

from typing import Any

import numpy as np

from fairbeam.arrays import Bools, Floats
from fairbeam.errors import FairbeamError

_MAST_HEIGHT_M = (5.0, 25.0)
_REACH_M, _NEAREST_M, _HALF_SECTOR = (40.0, 150.0), 8.0, np.radians(60)
_ROUTE_M = (25.0, 120.0)
_GROUND_M = 0.5  # ground lies within this of z = 0
_LEAST_SEEN_SHARE, _USER_HEIGHT_M = 0.1, 1.5  # so that no site is walled in
_TRIES = 400


def draw_site(scene: Any, rng: np.random.Generator, length_m: float) -> tuple[Floats, list[Floats]]:
    """A mast's x, y, z, and straight routes [2, 2] in one sector of it, of `length_m` in all."""
    box = scene.mi_scene.bbox()
    low, high = np.array(box.min)[:2], np.array(box.max)[:2]
    for _ in range(_TRIES):
        mast = low + (high - low) * rng.uniform(0.15, 0.85, 2)
        if not _is_open(scene, mast[None]).all():
            continue
        bearing = rng.uniform(0, 2 * np.pi) + rng.uniform(-1, 1, (_TRIES, 2)) * _HALF_SECTOR
        distance = rng.uniform(_NEAREST_M, rng.uniform(*_REACH_M), (_TRIES, 2, 1))
        ends = mast + distance * np.stack([np.cos(bearing), np.sin(bearing)], -1)
        lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
        way = np.linspace(ends[:, 0], ends[:, 1], int(_ROUTE_M[1]), axis=1)
        usable = _is_open(scene, way.reshape(-1, 2)).reshape(_TRIES, -1).all(1)
        usable &= (lengths > _ROUTE_M[0]) & (lengths < _ROUTE_M[1])
        needed = np.searchsorted(lengths[usable].cumsum(), length_m) + 1
        if needed > usable.sum():
            continue
        array = np.r_[mast, rng.uniform(*_MAST_HEIGHT_M)]
        if _sees(scene, array, way[usable][:needed].reshape(-1, 2)).mean() > _LEAST_SEEN_SHARE:
            return array, list(ends[usable][:needed])
    raise FairbeamError(
        f"found no room for {length_m:g} m of routes on open ground at z = 0; "
        "give --position and --route"
    )


def _is_open(scene: Any, points: Floats) -> Bools:
    """Whether a ray from above each x, y reaches the ground."""
    import mitsuba

    x, y = points.T.astype(np.float32)
    above = mitsuba.Point3f(x, y, float(scene.mi_scene.bbox().max[2]) + 1)
    hit = scene.mi_scene.ray_intersect(mitsuba.Ray3f(above, mitsuba.Vector3f(0, 0, -1)))
    return np.array(hit.is_valid()) & (np.abs(np.array(hit.p.z)) < _GROUND_M)


def _sees(scene: Any, array: Floats, points: Floats) -> Bools:
    """Whether a user at each x, y has a line of sight to `array`."""
    import mitsuba

    way = np.c_[points, np.full(len(points), _USER_HEIGHT_M)] - array
    length = np.linalg.norm(way, axis=1)
    direction = mitsuba.Vector3f(*(way.T / length).astype(np.float32))
    hit = scene.mi_scene.ray_intersect(mitsuba.Ray3f(mitsuba.Point3f(*array.tolist()), direction))
    return np.array(hit.t) > length
