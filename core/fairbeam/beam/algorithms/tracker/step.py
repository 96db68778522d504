"""A decision's two compiled halves, before and after the network.

Each is one call from Python, which for a single cell costs more than the work inside.
"""

from typing import NamedTuple

from fairbeam.arrays import Array, Bools, Floats, Ints
from fairbeam.beam.algorithms.tracker import beam_features, memory, psb_control, selection, site
from fairbeam.beam.algorithms.tracker.audit_scans import add_audits
from fairbeam.beam.algorithms.tracker.checks import add_checks, count_checks
from fairbeam.beam.algorithms.tracker.in_flight import UNSCANNED, Readings, Request, read
from fairbeam.compiled import drop_stale_cache, in_place

drop_stale_cache(__file__)

ControlArrays = tuple[Bools, Floats, Floats, Floats, Bools]
"""A control's scan, PSB, its two bounds, and `attainable`."""


class Choice(NamedTuple):
    """What `choose` works on, beside the request. N = C × U."""

    cells: Array
    predicted: Floats
    """[N, M]: the network's output."""
    plausibility: Floats
    readings: Readings
    selector: selection.Selector
    audited: Bools
    """[N]: the users that the latest request audits."""
    ranked: Ints
    """[M]: room for one user's unplanned beams."""
    stride: int
    miss_share: float
    check_factor: float


@in_place
def observe(
    cells: Array,
    readings: Readings,
    history: memory.Memory,
    statistics: site.SiteStatistics,
    features: beam_features.BeamFeatures,
    reported: Request,
) -> None:
    """Take in the report in `readings`, whose scans `reported` asked for."""
    read(readings, reported)
    count_checks(cells, readings, reported)
    memory.observe(readings, history)
    site.observe(readings, statistics, features.by_beam, features.by_user)
    beam_features.observe(readings, features)


@in_place
def choose(
    choice: Choice,
    request: Request,
    slot: int,
    kept: bool,
    exploration: float,
    most_rate: float,
    control: ControlArrays,
) -> int:
    """Fill in `request` and `control`. Returns the number of audits.

    Only a request that is `kept` until its report gets checks and audits.
    """
    cells, ranked, audits = choice.cells, choice.ranked, 0
    selection.select(
        choice.predicted, choice.plausibility, choice.readings, cells, choice.selector, request
    )
    psb_control.update(cells, request, choice.miss_share, choice.check_factor, *control[1:])
    if kept:
        add_checks(cells, slot, choice.stride, request, ranked)
        if exploration:
            audits = add_audits(
                cells, slot, choice.stride, exploration, most_rate, request, choice.audited, ranked
            )
    scan, users = control[0], control[0].shape[1]
    for user in range(len(request.role)):
        flags, role = scan[user // users, user % users], request.role[user]
        for beam in range(len(role)):
            flags[beam] = role[beam] != UNSCANNED
    return audits
