"""Which runs make up the study of the `default` beam tracker."""

from pathlib import Path
from typing import Any

from fairbeam.errors import FairbeamError
from fairbeam_lab.experiments.beam_default_runs import PARTS, Values, run
from fairbeam_sim.studies.jobs import run_jobs

TARGETS = (0.8, 0.9, 0.95, 0.99)
SCENARIOS: dict[str, Values] = {"default": {}, "nr": {"base": "nr"}}
OTHER_CASES: dict[str, Values] = {
    "default, 60 s": {"duration_s": 60},
    "256 antennas": {"antennas": 256},
    "delay of 5 slots": {"control_delay": 5},
    "reports every 2 slots": {"report_period": 2},
    "reports every 5 slots": {"report_period": 5},
    "cap of 4 beams": {"max_beams": 4},
    "cap of 2 beams": {"max_beams": 2},
    "8 × 4, top-4 reports": {"antennas": 32, "planar": True, "reports": {"strongest": 4}},
    "paper scenario": {"base": "paper"},
}
_OPEN = {"shadowed_share": [0, 0.1], "reflection_loss_db": [8, 18]}
_SITE = {"motion": "site", "scan_symbols": 0, "snr_db": 30, "slot_s": 0.02, "stay_s": 20}
# The shipped model's training has none of these codebooks, and each cell is a new random site.
SITES: dict[str, Values] = {
    name: _SITE | {"antennas": columns * rows, "antenna_rows": rows} | changes
    for name, columns, rows, changes in (
        ("10 × 6, open", 10, 3, {"oversampling": [2, 1], "site": _OPEN}),
        ("6 × 6, many paths", 6, 6, {"scan_symbols": 2}),
        ("80 × 1, oversampled", 20, 1, {"oversampling": [1, 4], "site": _OPEN}),
        ("14 × 10, coarse routes", 14, 10, {"slot_s": 0.15, "site": _OPEN}),
        ("12 × 6, numbered by column", 12, 6, {"numbering": "columns", "site": _OPEN}),
        ("12 × 4, shuffled", 6, 4, {"oversampling": [1, 2], "numbering": "shuffled"}),
    )
}
ABLATED = ("default", "nr", "6 × 6, many paths", "80 × 1, oversampled", "12 × 4, shuffled")


class TrackerStudy:
    """Runs every job, and holds the results by (kind, name)."""

    def __init__(self, folder: Path, quick: bool, data: Path | None) -> None:
        self.deepsense, self.traces = _traces(data) if data else ({}, {})
        self._quick = quick
        jobs = self._scoring() | self._learning()
        results = run_jobs(run, list(jobs.values()), folder, "Scoring the tracker and the windows")
        self.results: dict[Any, Any] = dict(zip(jobs, results, strict=True))

    def _learning(self) -> dict[Any, Values]:
        jobs: dict[Any, Values] = {}
        short = {"train_steps": 30, "final_updates": 100} if self._quick else {}
        for name, unseen in self.deepsense.items():
            if seen := [path for path in self.deepsense.values() if path != unseen]:
                fold = {"seen": seen, "unseen": unseen, "settings": short}
                jobs["left out", name] = {"job": "left_out", **fold}
        return jobs

    def _scoring(self) -> dict[Any, Values]:
        cases = {name: self._sized(changes, 2000) for name, changes in SCENARIOS.items()}
        cases |= {name: self._sized(changes, 1250, 4) for name, changes in SITES.items()}
        cases |= {name: {"trace": [path]} for name, path in (self.traces | self.deepsense).items()}
        jobs: dict[Any, Values] = {
            ("window", name): {"job": "against_window", "changes": changes}
            for name, changes in cases.items()
        }
        scored: dict[Any, Values] = {
            ("other", name): self._sized(c, 2000) for name, c in OTHER_CASES.items()
        }
        for name in ABLATED:
            scored |= {(target, name): cases[name] | {"psb_target": target} for target in TARGETS}
        jobs |= {
            key: {"job": "score", "policy": "default", "changes": c} for key, c in scored.items()
        }
        ablated = [cases[name] for name in ABLATED]
        return jobs | {
            ("without", p): {"job": "without", "part": p, "cases": ablated} for p in PARTS
        }

    def _sized(self, changes: Values, slots: int, cells: int = 12) -> Values:
        slot_s = 0.02 if changes.get("base") == "nr" else changes.get("slot_s", 0.01)
        if self._quick:
            slots, cells = slots // 5, 4
        return {"cells": cells, "duration_s": slots * slot_s} | changes


def _traces(data: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The DeepSense scenarios' power files under `data`, and the native traces, by name."""
    deepsense = {path.name.split("_")[0]: str(path) for path in sorted(data.rglob("*_pwr_*.npy"))}
    native = {path.stem: str(path) for path in sorted(data.rglob("*.npz"))}
    if not (deepsense or native):
        raise FairbeamError(f"{data} has no DeepSense scenario (*_pwr_*.npy) and no trace (*.npz)")
    return deepsense, native
