"""Codebooks, random sites, and the parts of ray tracing that need no Sionna."""

import os
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from fairbeam.errors import FairbeamError
from fairbeam_sim.mmwave import raytrace
from fairbeam_sim.mmwave.numbering import grid_beams
from fairbeam_sim.mmwave.site_layout import _wall_image
from fairbeam_sim.scenarios import load_scenario
from fairbeam_sim.traces.beams import read_beam_traces


def played(slots=20, cells=(0, 1), **changes):
    cells = load_scenario("beam", "site", changes).build(1, cells, log=True)
    cells.advance(slots, None)
    return cells


def test_a_site_depends_on_its_seed_and_id_alone():
    changes = {"pointing_error": 0.3, "numbering": "shuffled"}
    alone, among = (played(cells=ids, **changes).log() for ids in ([2], [0, 1, 2]))
    np.testing.assert_array_equal(alone["power_db"][:, 0], among["power_db"][:, 2])
    np.testing.assert_array_equal(alone["rate"][:, 0], among["rate"][:, 2])
    assert (among["best_beam"][:, 1] != among["best_beam"][:, 2]).any()


def test_oversampling_adds_beams_between_those_of_the_plain_codebook():
    plain, dense = (played(oversampling=factors) for factors in ([1, 1], [2, 3]))
    assert (dense.shard.beams, dense.shard.codebook_rows) == (192, 8)
    kept_db = dense.log()["power_db"].reshape(-1, 8, 24)[:, ::2, ::3].reshape(-1, 32)
    plain_db = plain.log()["power_db"].reshape(-1, 32)
    assert np.ptp((kept_db - plain_db)[plain_db > 0]) < 0.01  # only the level is set anew


@pytest.mark.parametrize(
    ("numbering", "expected"),
    [("columns", [0, 3, 1, 4, 2, 5]), ("serpentine", [0, 1, 2, 5, 4, 3]), ("shuffled", None)],
)
def test_renumbering_moves_the_beams_and_nothing_else(numbering, expected):
    assert expected in (None, grid_beams(numbering, 2, 6, 0, 0).tolist())
    plain, moved = played(1, [5]), played(1, [5], numbering=numbering)
    order = grid_beams(numbering, 8, 64, 1, 5)
    for name in ("power_db", "reported_db"):
        np.testing.assert_array_equal(moved.log()[name], plain.log()[name][..., order])
    np.testing.assert_array_equal(moved.log()["rate"], plain.log()["rate"])
    assert moved.shard.codebook_rows == 1


def test_a_clear_line_of_sight_moves_smoothly_in_both_angles_at_the_stated_snr():
    clear = {"paths": [1, 1], "shadowed_share": [0, 0], "blockage_db": 0, "distance_m": [20, 100]}
    log = played(150, range(24), site=clear, stay_s=0, snr_db=25).log()
    steps = abs(np.diff(np.divmod(log["best_beam"], 8), axis=1)) % 7  # the DFT's ends are adjacent
    assert steps.max() == 1
    assert steps[0].sum() > 30 < steps[1].sum()
    assert np.nanmax(log["power_db"], -1).mean() == pytest.approx(25, abs=1.5)


def test_a_wall_makes_a_longer_path():
    rng = np.random.default_rng(0)
    for route in rng.uniform((-50, 1), (50, 100), (50, 2, 2)):
        image = _wall_image(route, rng)
        assert (np.linalg.norm(image, axis=1) > np.linalg.norm(route, axis=1)).all()
        assert np.linalg.norm(image[1] - image[0]) == pytest.approx(
            np.linalg.norm(np.ptp(route, 0))
        )


@pytest.mark.parametrize(
    "changes",
    [
        {"antenna_rows": 5},
        {"oversampling": [2, 1]},
        {"antennas": 1024, "oversampling": [1, 2]},
        {"azimuth_deg": [60, -60]},
        {"site": {"paths": [5, 2]}},
        {"reports": {"loss": 10}},
    ],
)
def test_bad_settings_are_named(changes):
    with pytest.raises(FairbeamError, match=list(changes)[-1]):
        load_scenario("beam", changes=changes)


def free_space(name, position, boresight, positions, settings):
    """One straight path to each position, and none to those inside 4 < y < 6."""
    offset = positions - position
    metres = np.linalg.norm(offset, axis=1, keepdims=True)
    seen = abs(positions[:, 1:2] - 5) > 1
    yield raytrace.Paths((offset / metres)[:, None], seen / metres + 0j, metres / 3e8)


def test_a_trace_follows_its_route_across_the_array(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(raytrace, "solve", free_space)
    out = tmp_path / "site.npz"
    arguments = ("--position=0,0,11.5", "--look-at=20,0,11.5", "--set=slot_s=0.1", f"--out={out}")
    status, said, _ = cli(
        "raytrace", "x", "--route=20,20 20,-20", "--route=9, 0; 10, 0", *arguments
    )
    assert (status, "left out 3 positions" in said) == (0, True)
    trace = read_beam_traces([out])
    assert (np.bincount(trace.sequence).tolist(), trace.codebook_rows) == ([14, 24, 2], 4)
    row, column = np.divmod(trace.power_db[:38].argmax(1), 8)
    assert (set(row), column[0], column[-1]) == ({1}, 1, 7)  # 30° down, from the left to the right
    assert (np.diff(column) >= 0).all()
    assert trace.power_db[17].max() == pytest.approx(10 * np.log10(32 / 500), abs=0.3)


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("--route=1,2", "two points"),
        ("--route=1,2 a,b", "'a,b' is not a point"),
        ("--route=0,0 9999999,0", "limit is 100,000"),
        ("--position=1,2", "give x,y,z"),
        ("--look-at=0,0,9", "must differ"),
        ("--random-site=1", "either --position and --route, or --random-site"),
        ("--out=site.csv", ".npz"),
        ("--set=depth=2", "'.[raytrace]'"),
    ],
)
def test_ray_tracing_names_what_is_wrong(cli, monkeypatch, tmp_path, argument, cause):
    monkeypatch.setitem(sys.modules, "sionna.rt", None)
    monkeypatch.chdir(tmp_path)
    usual = ("raytrace", "munich", "--position=0,0,9", "--route=5,0 5,5", "--out=site.npz")
    status, _, err = cli(*usual, argument)
    assert (status, cause in err, list(tmp_path.iterdir())) == (2, True, [])


needs_sionna = pytest.mark.skipif(
    not (find_spec("mitsuba") and "DRJIT_LIBLLVM_PATH" in os.environ),
    reason="needs the raytrace extra and LLVM",
)


@needs_sionna
def test_a_random_site_repeats_and_its_routes_keep_to_the_streets():
    settings = raytrace.RaytraceSettings()
    (at, routes), (again, _), (other, _) = (
        raytrace.random_site("simple_street_canyon", seed, settings) for seed in (1, 1, 2)
    )
    assert at.tolist() == again.tolist() != other.tolist()
    points = np.concatenate(routes)
    assert len(points) >= 1000
    trace = raytrace.raytrace("simple_street_canyon", at, None, [points[::20]], settings)
    assert len(trace.power_db) > len(points[::20]) / 2
    with pytest.raises(FairbeamError, match="no room"):
        raytrace.random_site("box", 0, settings)


@needs_sionna
def test_beam_powers_equal_those_of_sionnas_own_array():
    from sionna import rt

    settings = raytrace.RaytraceSettings(bandwidth_mhz=0, speed_mps=400)
    at, towards = np.array([-60, 8, 10.0]), np.array([0, 0, 1.5])
    route = raytrace.route_positions("-50,-3 85,-3", settings)
    power_db = raytrace.raytrace("simple_street_canyon", at, towards, [route], settings).power_db
    scene = rt.load_scene(rt.scene.simple_street_canyon)
    scene.frequency = 28e9
    scene.tx_array = rt.PlanarArray(num_rows=4, num_cols=8, pattern="tr38901", polarization="V")
    scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    scene.add(rt.Transmitter("array", at.tolist(), look_at=towards.tolist()))
    for index, point in enumerate(route.tolist()):
        scene.add(rt.Receiver(f"user-{index}", point))
    paths = rt.PathSolver()(scene, samples_per_src=settings.rays)
    channel = paths.cir(normalize_delays=False, out_type="numpy")[0][:, 0, 0, :, :, 0].sum(-1)
    _, left, up = np.array(scene.tx_array.normalized_positions)[..., None]
    sines = np.meshgrid(*(axis.sines for axis in settings.axes()), indexing="ij")
    beams = np.exp(-2j * np.pi * (up * sines[0].ravel() - left * sines[1].ravel())) / np.sqrt(32)
    expected_db = 20 * np.log10(abs(channel @ beams))
    strong = expected_db > expected_db.max(1, keepdims=True) - 30
    np.testing.assert_allclose(power_db[strong], expected_db[strong], atol=0.3)
