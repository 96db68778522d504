"""Scheduler KPIs that a real RAN can know."""

from collections.abc import Mapping

import numpy as np

from fairbeam.arrays import Array, Floats
from fairbeam.gpf.fairness import distance
from fairbeam.gpf.messages import TTI_S, GpfControl, GpfReport, GpfShard
from fairbeam.gpf.scoring import judge

_FAR = 0.5  # a distance beyond which a cell is not counted as any worse


def observe(
    shard: GpfShard, objective: Mapping[str, Floats], report: GpfReport, control: GpfControl
) -> tuple[dict[str, Array], dict[str, Array]]:
    """[C] amounts per TTI, and [C] present values."""
    verdict = judge(report.throughput_mbps, report.backlogged, objective, shard.cdf)
    present = report.user_id != 0
    delivered = {"delivered_megabits": (report.throughput_mbps * present).sum(-1) * TTI_S}
    values = {
        "alpha": report.alpha,
        "beta": report.beta,
        "requested_alpha": control.alpha,
        "requested_beta": control.beta,
        "users": present.sum(-1),
        "attainable": np.ones(shard.cells) if control.attainable is None else control.attainable,
    }
    return verdict.amounts | delivered, verdict.gauges | values


def score(shard: GpfShard, objective: Mapping[str, Floats], report: GpfReport) -> Floats:
    """[C]: 1 if feasible, less a penalty for distance, plus the scheduling gain. NaN if undefined.

    Unfairness costs twice what over-fairness does. The gain is the cell's throughput over its
    mean user's capacity, which depends little on the load.
    """
    d = distance(report.throughput_mbps, report.backlogged, objective["line_slope"], shard.cdf)
    short, beyond = np.clip(-d, 0, _FAR), np.clip(d - objective["xi"], 0, _FAR)
    counted = report.backlogged
    capacity = (report.capacity_mbps * counted).sum(-1) / np.maximum(counted.sum(-1), 1)
    gain = (report.throughput_mbps * counted).sum(-1) / np.maximum(capacity, 1e-6)
    return (short + beyond == 0) - 4 * short - 2 * beyond + np.minimum(gain, 4) / 2
