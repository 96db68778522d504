"""The KPIs of the scheduler: what each TTI adds to a cell's totals, and what those come to."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fairbeam.arrays import Array, Bools, Floats
from fairbeam.gpf import fairness
from fairbeam.gpf.fairness import Status
from fairbeam.gpf.messages import TTI_S, Cdf

SUMS = (
    "ttis",
    "unfair_ttis",
    "feasible_ttis",
    "overfair_ttis",
    "busy_ttis",
    "jain_sum",
    "p5_mbps_sum",
)
"""The totals that follow from the users' averages."""
COUNTS = ("delivered_megabits", "longest_gap_ttis", "unattainable_ttis", "uncovered_users")
"""Those that the RAN keeps itself."""


class Verdict(NamedTuple):
    amounts: dict[str, Array]
    """What the TTI adds to each of SUMS."""
    distance: Floats

    @property
    def gauges(self) -> dict[str, Floats]:
        """NaN where they are undefined."""
        p5_mbps = np.where(self.amounts["busy_ttis"], self.amounts["p5_mbps_sum"], np.nan)
        return {"distance": self.distance, "p5_mbps": p5_mbps}


def judge(average_mbps: Floats, counted: Bools, objective: Mapping[str, Any], cdf: Cdf) -> Verdict:
    """Arrays [...] for `average_mbps` [..., U]."""
    own_mbps = np.where(counted, average_mbps, np.float32(0))
    shares, users = fairness.sorted_shares(own_mbps, counted)
    quantile = fairness.quantiles(shares, users, cdf)
    distance = fairness.line_distance(shares, quantile, objective["line_slope"])
    status = fairness.status(distance, objective["xi"])
    count, total_mbps = users[..., 0], np.einsum("...u->...", own_mbps)
    squares = np.vecdot(own_mbps, own_mbps)
    jain = total_mbps**2 / np.maximum(count * squares, np.float32(1e-30))
    judged = status != Status.UNDEFINED
    p5_share = np.where(judged, fairness.percentile(shares, users, 5), 1)
    per_tti = (
        np.ones_like(judged),
        status == Status.UNFAIR,
        status == Status.FEASIBLE,
        status == Status.OVERFAIR,
        count > 0,
        jain * judged,
        p5_share * total_mbps / np.maximum(count, 1),
    )
    return Verdict(dict(zip(SUMS, per_tti, strict=True)), distance)


def kpis(totals: Mapping[str, float]) -> dict[str, Any]:
    """The three statuses are shares of the TTIs in which fairness is defined."""
    ttis = totals["ttis"]
    judged = totals["feasible_ttis"] + totals["unfair_ttis"] + totals["overfair_ttis"]

    def mean(total: float, count: float) -> float | None:
        return total / count if count else None

    return {
        "feasible_pct": mean(100 * totals["feasible_ttis"], judged),
        "unfair_pct": mean(100 * totals["unfair_ttis"], judged),
        "overfair_pct": mean(100 * totals["overfair_ttis"], judged),
        "cell_mbps": mean(totals["delivered_megabits"], ttis * TTI_S),
        "jain": mean(totals["jain_sum"], judged),
        "p5_mbps": mean(totals["p5_mbps_sum"], totals["busy_ttis"]),
        "longest_gap_ttis": int(totals["longest_gap_ttis"]) if ttis else None,
        "undefined_pct": mean(100 * (ttis - judged), ttis),
        "unattainable_pct": mean(100 * totals["unattainable_ttis"], ttis),
        "uncovered_users": int(totals["uncovered_users"]),
    }
