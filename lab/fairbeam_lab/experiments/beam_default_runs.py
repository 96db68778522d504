"""The jobs behind the `default` beam tracker's figures. Arguments and results are JSON."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from math import inf
from statistics import fmean
from typing import Any

from fairbeam.arrays import Array
from fairbeam.beam.algorithms.tracker import site
from fairbeam.beam.messages import BeamShard
from fairbeam.model import Model
from fairbeam.runtime.policy_config import PolicyConfig
from fairbeam_sim import offline
from fairbeam_sim.cells import Scenario
from fairbeam_sim.scenarios import load_scenario

Values = dict[str, Any]
Scores = dict[str, list[float]]

SEED = 1000
"""No setting was tuned and no model trained on it."""
_WIDTHS = (*range(1, 16), 19, 25, 33, 45)
_SWEEP_PERIODS = (0, 400, 100, 25)
_DROPS = ((0, "peak"), *itertools.product((10, 6, 3), ("last", "peak")))

PARTS: dict[str, tuple[Values, dict[int, slice]]] = {
    "nothing": ({}, {}),
    "checks": ({"check_factor": 0}, {}),
    "backlog": ({"backlog_weight": 0}, {}),
    "search": ({"search_gain": 0}, {}),
    "site statistics": ({}, {5: slice(site.BEAM_FEATURES), 6: slice(site.CELL_FEATURES)}),
}
"""What the ablation leaves out: changed settings, and the network's inputs that are zeroed."""


def score(
    policy: str, changes: Values, settings: Values | None = None, model: Model | None = None
) -> Scores:
    """Each KPI, cell by cell. The cells' channels are independent, and alike for all policies."""
    return _score(policy, _scenario(changes), settings, model)


def against_window(changes: Values, model: Model | None = None) -> Values:
    """The tracker's scores, and those of the leanest window with at least its PSB."""
    scenario = _scenario(changes)
    ours = _score("default", scenario, None, model)
    settings, window = leanest_window(scenario, fmean(ours["psb_pct"]))
    return {"tracker": ours, "window": window, "settings": settings}


def leanest_window(scenario: Scenario, psb_pct: float) -> tuple[Values, Scores]:
    """The window with the fewest beams at `psb_pct`, or a full sweep if none has fewer.

    It is tuned on the very channels that it is scored on, which favours it. A shape is dropped if
    it falls short even with the most sweeps, and a setting if it must cost more than the best yet.
    """
    shard = scenario.build(SEED, [0]).shard
    assert isinstance(shard, BeamShard)
    rows, columns = shard.codebook_rows, shard.beams // shard.codebook_rows
    best: Values = {"width": columns, "rows": rows}
    scores, fewest = _score("window", scenario, best), float(shard.beams)
    for size, shape in _window_shapes(rows, columns):
        tried = itertools.product(_SWEEP_PERIODS, _DROPS)
        for index, (period, (drop_db, drop_from)) in enumerate([(25, _DROPS[-1]), *tried]):
            if size >= fewest or (
                index and size + (shard.beams - size) / (period or inf) >= fewest
            ):
                continue
            settings = shape | {"sweep_period": period, "drop_db": drop_db, "drop_from": drop_from}
            run = _score("window", scenario, settings)
            enough, beams = fmean(run["psb_pct"]) >= psb_pct, fmean(run["beams_per_slot"])
            if enough and beams < fewest:
                best, scores, fewest = settings, run, beams
            if not (index or enough):
                break
    return best, scores


def _window_shapes(rows: int, columns: int) -> list[tuple[int, Values]]:
    """Rectangles and crosses with their numbers of beams, the smallest first."""
    shapes: list[tuple[int, Values]] = []
    for width, height in itertools.product(_WIDTHS, range(1, min(rows, 7) + 1)):
        if width <= columns and (rows == 1 or width <= 5 or width % 2):
            shape = {"width": width, "rows": height}
            shapes.append((width * height, shape))
            if min(width, height) > 1 and width % 2 and height % 2:
                shapes.append((width + height - 1, shape | {"shape": "cross"}))
    return sorted(shapes, key=lambda shape: shape[0])


def left_out(seen: list[str], unseen: str, settings: Values) -> Values:
    """Train the shipped model further on the traces `seen`, and score it on `unseen`."""
    policy_config = PolicyConfig.find("beam", "default", settings)
    scenario = load_scenario("beam", trace=seen)
    model = offline.train(policy_config, scenario, SEED, policy_config.pretrained())
    return against_window({"trace": [unseen]}, model)


def without(part: str, cases: list[Values]) -> list[Scores]:
    """The shipped model's scores with one of PARTS switched off."""
    settings, inputs = PARTS[part]
    model = PolicyConfig.find("beam", "default").pretrained()
    assert model is not None
    return [score("default", case, settings, _Blinded(model.data, inputs)) for case in cases]


class _Blinded(Model):
    """A model that gets zeros in place of the `parts` of its inputs, by position."""

    def __init__(self, data: bytes, parts: Mapping[int, slice]) -> None:
        super().__init__(data)
        self._parts = parts

    def __call__(self, *inputs: Array) -> Sequence[Array]:
        changed = list(inputs)
        for position, part in self._parts.items():
            changed[position] = inputs[position].copy()
            changed[position][:, part] = 0
        return super().__call__(*changed)

    def bind(
        self, inputs: Sequence[Array], outputs: Sequence[Array]
    ) -> Callable[[], Sequence[Array]]:
        return lambda: self(*inputs)


def _scenario(changes: Values) -> Scenario:
    changes = dict(changes)
    return load_scenario("beam", changes.pop("base", "default"), changes)


def _score(
    policy: str, scenario: Scenario, settings: Values | None, model: Model | None = None
) -> Scores:
    policy_config = PolicyConfig.find("beam", policy, settings, model)
    totals = offline.evaluate(policy_config, scenario, SEED, model).cells.totals()
    cells = [
        scenario.kpis({name: sums[cell] for name, sums in totals.items()})
        for cell in range(scenario.cells)
    ]
    return {name: [cell[name] for cell in cells] for name in cells[0] if name != "notes"}


def run(job: str, **arguments: Any) -> Any:
    """One entry point, so that jobs of every kind share one pool."""
    jobs: dict[str, Any] = {
        work.__name__: work for work in (score, against_window, left_out, without)
    }
    return jobs[job](**arguments)
