"""The limits that every beam control keeps, whichever policy made it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numba import types

from fairbeam.arrays import Bools, Floats
from fairbeam.beam.messages import BeamControl, BeamReport, BeamShard
from fairbeam.compiled import in_place
from fairbeam.errors import ModelError
from fairbeam.wire.field_table import readable


class BeamBounds:
    """Gives each user at least one beam and at most `max_beams`, nearest its serving beam."""

    def __init__(self, shard: BeamShard, objective: Mapping[str, Floats]) -> None:
        self._shard = shard
        self._cells = (shard.cells,)
        self._users = (shard.cells, shard.users)
        self._cap = np.array(objective["max_beams"], np.float32)

    def __call__(self, control: BeamControl, report: BeamReport) -> BeamControl:
        scan = control.scan
        if scan.shape != report.scanned.shape or scan.dtype != np.bool_:
            raise ModelError(
                f"scan is {scan.dtype} {scan.shape}; it must be bool {report.scanned.shape}"
            )
        self._check_details(control)
        if _within_limits(np.ascontiguousarray(scan), self._cap):
            return control
        apart = self._distance_from_serving(report)
        scan = np.where(scan.any(-1, keepdims=True), scan, apart == 0)
        rank = np.where(scan, apart, np.inf).argsort(-1, kind="stable").argsort(-1)
        return replace(control, scan=scan & (rank < self._cap[:, None, None]))

    def _check_details(self, control: BeamControl) -> None:
        """A RAN would drop the stream over any of these."""
        for name in ("psb_low", "psb_high", "attainable"):
            if (values := getattr(control, name)) is not None and values.shape != self._cells:
                raise ModelError(f"{name} has the shape {values.shape}, not {self._cells}")
        if (serve := control.serve) is None:
            return
        if serve.shape != self._users or serve.dtype.kind != "i":
            raise ModelError(f"serve is {serve.dtype} {serve.shape}; it must be int {self._users}")
        if serve.item(serve.argmin()) < -1 or serve.item(serve.argmax()) >= self._shard.beams:
            raise ModelError(f"serve must hold −1, or beams from 0 to {self._shard.beams - 1}")

    def _distance_from_serving(self, report: BeamReport) -> Floats:
        columns = self._shard.beams // self._shard.codebook_rows
        row, column = np.divmod(np.arange(self._shard.beams), columns)
        serving = report.serving[..., None]
        across = np.abs(column - column[serving])
        if self._shard.circular:
            across = np.minimum(across, columns - across)
        return np.hypot(across, row - row[serving])


@in_place((readable(types.bool_, 3), readable(types.float32, 1)))
def _within_limits(scan: Bools, cap: Floats) -> bool:
    cells, users, beams = scan.shape
    for cell in range(cells):
        for user in range(users):
            count = 0
            for beam in range(beams):
                count += scan[cell, user, beam]
            if not 1 <= count <= cap[cell]:
                return False
    return True
