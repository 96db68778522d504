"""The scheduler KPIs, and the counters that an agent gets from reports alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairbeam.arrays import Array, Bools, Floats
from fairbeam.gpf.messages import TTI_S, GpfControl, GpfReport, GpfShard
from fairbeam.gpf.scoring import judge
from fairbeam.tasks.kpis import Kpi, KpiTable

_DEFINED = ("feasible_ttis", "unfair_ttis", "overfair_ttis")

KPIS = KpiTable(
    Kpi(
        "feasible_pct",
        "feasible TTIs %",
        "As fair as required and no fairer, of the TTIs with two or more backlogged users.",
        "feasible_ttis",
        _DEFINED,
        100,
        "%",
        role="goal",
        thresholds=(90, 50),
    ),
    Kpi(
        "unfair_pct",
        "unfair TTIs %",
        "Less fair than required.",
        "unfair_ttis",
        _DEFINED,
        100,
        "%",
        "lower",
        thresholds=(5, 10),
    ),
    Kpi(
        "overfair_pct",
        "over-fair TTIs %",
        "Fairer than required, at a cost in throughput.",
        "overfair_ttis",
        _DEFINED,
        100,
        "%",
        "lower",
    ),
    Kpi(
        "cell_mbps",
        "cell Mb/s",
        "The mean cell's downlink throughput.",
        "delivered_megabits",
        ("ttis",),
        1 / TTI_S,
        "Mb/s",
        role="cost",
    ),
    Kpi("jain", "Jain index", "1 if all users get the same.", "jain_sum", _DEFINED, role="detail"),
    Kpi(
        "p5_mbps",
        "5th percentile Mb/s",
        "What the worst-served backlogged users get.",
        "p5_mbps_sum",
        ("busy_ttis",),
        unit="Mb/s",
    ),
    Kpi(
        "median_mbps",
        "median Mb/s",
        "What the middle backlogged user gets.",
        "median_mbps_sum",
        ("busy_ttis",),
        unit="Mb/s",
        compared=True,
        role="detail",
    ),
    Kpi(
        "geomean_mbps",
        "geometric mean Mb/s",
        "Over the backlogged users. Proportional fair maximises it.",
        "geomean_mbps_sum",
        ("busy_ttis",),
        unit="Mb/s",
        role="detail",
    ),
    Kpi(
        "longest_gap_ttis",
        "longest gap, TTIs",
        "The longest that a backlogged user went unserved.",
        "longest_gap_ttis",
        better="lower",
        compared=True,
        role="detail",
    ),
    Kpi(
        "undefined_pct",
        "undefined TTIs %",
        "TTIs with fewer than two backlogged users, or no throughput.",
        "undefined_ttis",
        ("ttis",),
        100,
        "%",
        "lower",
        "detail",
    ),
    Kpi(
        "unattainable_pct",
        "line out of reach %",
        "TTIs in which the policy found that the fairness line cannot be met.",
        "unattainable_ttis",
        ("ttis",),
        100,
        "%",
        "lower",
        "detail",
    ),
    Kpi(
        "uncovered_users",
        "uncovered users",
        "Users refused or dropped for want of coverage.",
        "uncovered_users",
        better="lower",
        role="detail",
    ),
)


def kpis(totals: Mapping[str, float]) -> dict[str, Any]:
    """The table's KPIs, except that the longest gap is None before the first TTI."""
    return KPIS.evaluate(totals) | ({} if totals["ttis"] else {"longest_gap_ttis": None})


def observe(
    shard: GpfShard, objective: Mapping[str, Floats], report: GpfReport, control: GpfControl
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Returns (counter increments per slot, gauges), each [C] by name. A counted TTI is 1 ms."""
    scores = judge(report.throughput_mbps, elastic(report), objective, shard.cdf)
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
    amounts = {name: value * shard.slot_ms for name, value in (scores.amounts | delivered).items()}
    return amounts, scores.gauges | values


def elastic(report: GpfReport) -> Bools:
    """[C, U]: the backlogged users for whom the report names no guarantee and no delay budget."""
    if (qos := report.qos) is None:
        return report.backlogged
    return report.backlogged & ~((qos.guaranteed_mbps > 0) | (qos.delay_budget_ms > 0))
