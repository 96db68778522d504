"""The beam controls that no policy makes: the neutral one, and the operator's holds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeInt

from fairbeam.beam.messages import BeamControl, BeamReport, BeamShard
from fairbeam.errors import FairbeamError
from fairbeam.tasks.spec import Hold
from fairbeam.wire.limits import MAX_BEAMS


def neutral(report: BeamReport) -> BeamControl:
    return BeamControl(report.scanned)


class BeamHold(Hold):
    beams: list[NonNegativeInt] = Field(min_length=1, max_length=MAX_BEAMS)

    def check_fits(self, shard: BeamShard) -> None:
        if max(self.beams) >= shard.beams:
            raise FairbeamError(f"has beams 0 to {shard.beams - 1}")


def hold(control: BeamControl, held: Mapping[int, Mapping[str, Any]]) -> BeamControl:
    """Override `control`: every user of a cell in `held` scans that cell's "beams"."""
    scan = control.scan.copy()
    for cell, values in held.items():
        scan[cell] = np.isin(np.arange(scan.shape[-1]), values["beams"])
    cells = np.isin(np.arange(len(scan)), list(held))
    serve = None if control.serve is None else np.where(cells[:, None], -1, control.serve)
    return replace(control, scan=scan, serve=serve, held=cells)
