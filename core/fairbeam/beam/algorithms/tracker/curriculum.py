"""The worlds in which `fairbeam train` trains the tracker, as changes to a scenario."""

from typing import Any

World = dict[str, Any]

_TOP_4 = {"strongest": 4}
NR_REPORTS = {"strongest": 4, "quantized": True, "error_db": 1.5, "loss": 0.1}
_FEW_REFLECTIONS = {"shadowed_share": [0, 0.15], "reflection_loss_db": [6, 20], "paths": [2, 6]}
_STATIC = {"blockage_every_s": 1e4}
_DEEP_SHADOWS = {"shadow_db": [20, 60]}
_OPEN = _FEW_REFLECTIONS | _STATIC
_SMOOTH = _OPEN | {"reflection_loss_db": [12, 30], "paths": [1, 4], "distance_m": [5, 60]}
_SECTOR = {"azimuth_deg": [-60, 60], "elevation_deg": [-50, 10]}
# Users leave it, so that a model does not learn to rule out the beams at a codebook's edge.
_NARROW_SECTOR = {"azimuth_deg": [-40, 40], "elevation_deg": [-35, -5]}


def _site(columns: int, rows: int, **changes: Any) -> World:
    """A random site per cell. Its readings have no noise, as those of a ray tracer."""
    array = {"antennas": columns * rows, "antenna_rows": rows}
    return {"motion": "site", "scan_symbols": 0, "snr_db": 32, "slot_s": 0.02} | array | changes


def _low_contrast(**changes: Any) -> World:
    """Wide, overlapping beams little above the noise, slowly reported, as a test bed has them."""
    street = {"blockage_every_s": 20.0, "reflections_db": [-15, -20], "distance_m": [8, 30]}
    street["gap_share"] = 0.002
    radio = {"broadening": 5, "beam_error_db": 0.2, "scan_symbols": 1000, "snr_db": 6}
    return radio | {"slot_s": 0.08, "stay_s": 5.0, "street": street} | changes


def _jittery(street: World, **changes: Any) -> World:
    """A test bed whose readings come at uneven times, which looks like an erratic speed."""
    paths = {"reflections_db": [-20, -24], "distance_m": [8, 30], "turn_deg": 52}
    fades = {"blockage_every_s": 15.0, "blockage_db": 12.0, "blockage_ramp_s": 0.2}
    pace = {
        "speed_mps": [2, 12],
        "speed_hold_s": 0.1,
        "acceleration_mps2": 40.0,
        "gap_share": 0.003,
    }
    array = {"antennas": 16, "oversampling": [1, 4], "azimuth_deg": [-45, 45], "broadening": 1}
    errors = {"beam_error_db": 0.25, "pointing_error": 0.3, "scan_symbols": 2000, "snr_db": 5}
    world = _low_contrast(slot_s=0.1, street=paths | fades | pace | street)
    return world | array | errors | changes


_STREETS = (
    {"users": 6},
    {"psb_target": 0.9, "snr_db": 22},
    {"control_delay": 2, "psb_target": 0.98},
    {"report_period": 4, "antennas": 48},
    {"antennas": 256},
    {"antennas": 128, "control_delay": 5},
    {"antennas": 32, "planar": True, "slot_s": 0.02, "reports": NR_REPORTS, "users": 4},
    {
        "antennas": 64,
        "planar": True,
        "slot_s": 0.04,
        "max_beams": 24,
        "reports": _TOP_4,
        "users": 4,
    },
    {"motion": "hops", "stay_s": 1.0},
    {"slot_s": 0.08, "antennas": 96, "street": {"distance_m": [8, 40], "gap_share": 0.002}},
    {"antennas": 32, "scan_symbols": 0, "snr_db": 28, "slot_s": 0.05, "broadening": 1.5},
    _low_contrast(),
    _low_contrast(antennas=16, oversampling=[1, 4], broadening=1, azimuth_deg=[-45, 45]),
    _low_contrast(codebook="angle", broadening=8, snr_db=3, beam_error_db=0.35, scan_symbols=4000),
    _jittery({}),
    _jittery({"speed_mps": [5, 20], "acceleration_mps2": 100.0}, snr_db=1, beam_error_db=0.35),
    _jittery({"speed_mps": [0, 9], "reflections_db": [-16, -20]}, snr_db=8, beam_error_db=0.15),
    _jittery({"speed_mps": [2, 20], "speed_hold_s": 2.0}, broadening=1.4, scan_symbols=500),
)
_SITES = (
    _site(8, 2, oversampling=[2, 1], site=_SMOOTH, **_SECTOR),
    _site(8, 4, oversampling=[2, 1], site=_SMOOTH, slot_s=0.05, **_NARROW_SECTOR),
    _site(8, 4, oversampling=[2, 2], site=_STATIC | _DEEP_SHADOWS, snr_db=55, **_NARROW_SECTOR),
    _site(8, 8, site=_FEW_REFLECTIONS, slot_s=0.04, scan_symbols=4, snr_db=24),
    _site(16, 16, site=_OPEN | _DEEP_SHADOWS, slot_s=0.1, snr_db=42, **_SECTOR),
    _site(16, 4, oversampling=[2, 1], site=_STATIC, slot_s=0.2, pointing_error=0.2, **_SECTOR),
    _site(16, 1, oversampling=[1, 4], site=_OPEN | _DEEP_SHADOWS, snr_db=45, azimuth_deg=[-40, 40]),
    _site(32, 1, site={"phases": "redrawn"}, slot_s=0.05, beam_error_db=1.0),
    _site(4, 4, oversampling=[1, 2], site=_FEW_REFLECTIONS, reports=NR_REPORTS, control_delay=1),
    _site(8, 4, site=_STATIC | _DEEP_SHADOWS, slot_s=0.01, sweep_period=200, **_NARROW_SECTOR),
    _site(8, 4, oversampling=[2, 1], site=_SMOOTH, numbering="undeclared", **_SECTOR),
    _site(12, 4, site=_STATIC, numbering="serpentine", slot_s=0.05, **_SECTOR),
    _site(8, 2, oversampling=[2, 2], site=_OPEN, numbering="shuffled", users=4, **_SECTOR),
    _site(32, 1, site=_FEW_REFLECTIONS, numbering="shuffled", scan_symbols=1, snr_db=25),
)

WORLDS: tuple[World, ...] = tuple(
    {"users": 2, "stay_s": 15.0} | world for world in _STREETS + _SITES
)
"""For a model that is to work anywhere."""

OWN_WORLD: tuple[World, ...] = tuple(
    {"users": 8, "stay_s": 20.0, "vary_passes": True} | changes
    for changes in (
        {},
        {},
        {"psb_target": 0.9},
        {"psb_target": 0.99},
        {"control_delay": 2},
        {"report_period": 2, "max_beams": 24},
    )
)
"""For a trace, or a scenario that describes its own array, channel or reports."""

WORLD_KEYS = {"trace", *(key for world in WORLDS for key in world)} - {
    key for world in OWN_WORLD for key in world
}
