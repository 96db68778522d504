"""Trains the shipped beam tracker from random weights. It needs the `raytrace` extra.

    python -m fairbeam_lab.experiments.beam_default_training FOLDER

The folder gets the ray-traced training traces, which a second run reuses, and `pretrained.onnx`.
"""

import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fairbeam.arrays import Floats
from fairbeam.beam.algorithms.tracker.curriculum import NR_REPORTS, WORLDS, World
from fairbeam.process.terminal import progress_bar
from fairbeam.runtime.policy_config import PolicyConfig
from fairbeam_sim.mmwave import raytrace as rt
from fairbeam_sim.offline import training
from fairbeam_sim.scenarios import load_scenario

# Étoile and the street with cars are kept for tests, and every fourth seed for tuning.
SITES = [
    (scene, seed)
    for scene, seeds in (
        ("munich", range(22)),
        ("florence", range(100, 122)),
        ("simple_street_canyon", range(200, 206)),
    )
    for seed in seeds
    if seed % 4 != 3
]
_SECTOR = {"elevation_deg": (-30, 30), "azimuth_deg": (-60, 60)}
# Each array, and the changes to the scenario in which its traces are played.
_ARRAYS: tuple[tuple[dict[str, Any], World], ...] = (
    ({"antennas": 16, "antenna_rows": 2, "oversampling": (2, 1), **_SECTOR}, {}),
    ({"antennas": 32}, {}),
    ({"antennas": 32, "oversampling": (2, 2), **_SECTOR}, {}),
    ({"antennas": 64}, {}),
    ({"antennas": 256, **_SECTOR}, {}),
    ({"antennas": 64, "oversampling": (2, 2)}, {"users": 2}),
    ({"antennas": 32, "planar": False, "oversampling": (1, 2)}, {}),
    ({"antennas": 64, "planar": False}, {}),
    ({"antennas": 64, "antenna_rows": 4, "oversampling": (2, 1)}, {}),
    ({"antennas": 32, "oversampling": (2, 1)}, {"reports": NR_REPORTS, "users": 2}),
    ({"antennas": 32, "antenna_rows": 2, **_SECTOR}, {"control_delay": 2, "users": 2}),
    ({"antennas": 32, **_SECTOR}, {"numbering": "undeclared", "users": 2}),
)
_STRIDES = (1, -1, 2, -4)  # each route is played at these multiples of its speed
_TILT = 0.2  # the spread of the boresight, which is drawn for each playing
PLAN = {
    "from_scratch": True,
    "train_cells": 16,
    "capped_cells": 2,
    "train_steps": 8000,
    "updates_per_step": 16,
    "final_updates": 4000,
    "replay_rows": 1_000_000,
}


class Site(NamedTuple):
    boresight: Floats
    route_rows: list[int]
    paths: list[rt.Paths]


def traced(scene: str, seed: int) -> Site:
    settings = rt.RaytraceSettings(speed_mps=(10, 15, 25)[seed % 3])
    position, routes = rt.random_site(scene, seed, settings)
    points = np.concatenate(routes)
    boresight = points.mean(0) - position
    paths = list(rt.solve(scene, position, boresight, points, settings))
    return Site(boresight, [len(route) for route in routes], paths)


def write_traces(site: Site, array: dict[str, Any], rng: np.random.Generator, out: Path) -> None:
    """The site through one array, once for each of _STRIDES."""
    routes = []
    for stride in _STRIDES:
        settings = rt.RaytraceSettings(bandwidth_mhz=rng.choice((0, 28.8)), **array)
        axes = settings.axes()
        facing = site.boresight / np.linalg.norm(site.boresight) + rng.normal(0, _TILT, 3)
        power = np.concatenate([rt.beam_powers(p, facing, axes, settings) for p in site.paths])
        routes += [part[::stride] for part in np.split(power, np.cumsum(site.route_rows[:-1]))]
    rows = [len(route) for route in routes]
    rt.save(rt.as_trace(np.concatenate(routes), rows, len(axes[0].sines)), out)


def traced_worlds(folder: Path) -> list[World]:
    files = [[folder / f"{s}-{n}-{i}.npz" for s, n in SITES] for i in range(len(_ARRAYS))]
    with progress_bar("Tracing") as progress:
        for index, (scene, seed) in enumerate(SITES):
            if not files[-1][index].exists():
                site, rng = traced(scene, seed), np.random.default_rng(seed)
                for (array, _), own in zip(_ARRAYS, files, strict=True):
                    write_traces(site, array, rng, own[index])
            progress(index + 1, len(SITES))
    return [
        {"trace": list(map(str, own)), "users": 3} | changes
        for (_, changes), own in zip(_ARRAYS, files, strict=True)
    ]


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    plan = PLAN | {"curriculum": [*WORLDS, *traced_worlds(folder)]}
    run = training(PolicyConfig.find("beam", "default", plan), load_scenario("beam"), seed=0)
    with progress_bar("Training") as progress:
        for done, total, learner in run:
            progress(done, total)
            if done == total:
                # A model carries its settings, and those who train on from it need the usual ones.
                learner.settings = PolicyConfig.find("beam", "default").settings
                learner.offline = False
                learner.model().save(folder / "pretrained.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
