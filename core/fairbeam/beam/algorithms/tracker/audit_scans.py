"""Widens the scans of a random few users to audits, which show the learner the best beam."""

from numba import njit

from fairbeam.arrays import Array, Bools, Ints
from fairbeam.beam.algorithms.tracker.checks import count, rank_unplanned, uniform
from fairbeam.beam.algorithms.tracker.in_flight import AUDIT, PLANNED, UNSCANNED, Request

_AUDIT_BEAMS = 64  # in a larger codebook audits are rarer, so that they cost no more
_LEAN_PLAN, _USUAL_RATE, _MOST_RAISED_RATE = 2, 0.01, 0.3
_MOST_RAISED_AUDITS = 1.0  # per report of a whole stream; a trainer can use no more
_DRAW = 1 << 16  # apart from the draws of checks


@njit(cache=True)
def add_audits(
    cells: Array,
    slot: int,
    stride: int,
    exploration: float,
    most_rate: float,
    request: Request,
    audited: Bools,
    ranked: Ints,
) -> int:
    """Add audits to `request` and mark their users in `audited` [N]. Returns how many.

    An audit takes every beam, or the likeliest ones that the cap allows. A wide plan shows that the
    model has much to learn, so each beam beyond a lean plan pays for one more audited beam.
    """
    users, beams = request.role.shape
    least = exploration * min(1, _AUDIT_BEAMS / beams) if exploration < 1 else 1.0
    gain = min(exploration / _USUAL_RATE, 1) / beams
    raised = 0.0
    for user in range(users):
        if cells[user // (users // len(cells))]["explore"]:
            raised += _raised_rate(request.role[user], gain)
    scale, total = _MOST_RAISED_AUDITS / max(raised, _MOST_RAISED_AUDITS), 0
    for user in range(users):
        cell, user_id = cells[user // (users // len(cells))], request.users[user]["user_id"]
        rate = min(max(least, scale * _raised_rate(request.role[user], gain)), most_rate) * stride
        drawn = uniform(cell["id"], user_id, slot, _DRAW) < rate
        audited[user] = drawn and cell["explore"] and user_id != 0
        if audited[user]:
            total, role = total + 1, request.role[user]
            room = cell["audit_cap"] - beams + count(role, UNSCANNED)
            ranks = cell["audit_cap"] if cell["audit_cap"] < beams else 0
            for beam in ranked[: rank_unplanned(role, request.probability[user], ranks, ranked)]:
                if room > 0 and role[beam] == UNSCANNED:
                    role[beam], room = AUDIT, room - 1
    return total


@njit(cache=True)
def _raised_rate(role: Ints, gain: float) -> float:
    return min(max(gain * (count(role, PLANNED) - _LEAN_PLAN), 0), _MOST_RAISED_RATE)
