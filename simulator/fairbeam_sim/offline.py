"""Training and evaluation in one process, with the objects that the services use."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fairbeam.errors import FairbeamError
from fairbeam.model import Model
from fairbeam.runtime.controller import Controller
from fairbeam.runtime.policy_config import PolicyConfig
from fairbeam_sim.cells import Cells, Scenario
from fairbeam_sim.ran import Ran
from fairbeam_sim.scenarios import vary

if TYPE_CHECKING:
    from fairbeam.learning.learner import Learner

Progress = Callable[[int, int], None]
"""Called periodically with (steps done, total steps)."""

# Training cells have ids of their own, so no evaluation replays their channels, whatever the seed.
FIRST_TRAINING_CELL = 1_000_000
_CONSTANT_PERIOD = 2000  # slots between calls of `progress`, under a policy that is asked once


@dataclass(frozen=True)
class Evaluation:
    kpis: dict[str, Any]
    cells: Cells
    """The finished simulator, for its log and its totals per cell."""


def evaluate(
    policy_config: PolicyConfig,
    scenario: Scenario,
    seed: int,
    model: Model | None = None,
    *,
    log: bool = False,
    progress: Progress | None = None,
    watch: Callable[[Any, Cells], None] | None = None,
    watched_reports: int | None = None,
) -> Evaluation:
    """Run the scenario once, in lock-step and with exploration off.

    `watch` sees each report, and the cells that made it. If it needs only about `watched_reports`
    of them, a policy whose control never changes runs faster.
    """
    model = policy_config.model_to_serve(model)
    if policy_config.algorithm.scenario:
        scenario = vary(scenario, policy_config.algorithm.scenario)
    ran = Ran(scenario.build(seed, range(scenario.cells), log=log))
    controller = Controller(policy_config, ran.shard, np.random.default_rng(seed))
    if model is not None:
        controller.serve(model)
    total = ran.cells.duration_slots
    report = ran.step()
    ask_once = policy_config.algorithm.constant and (watched_reports or not watch)
    if ask_once:
        ran.offer(replace(controller.answer(report), valid_until_slot=total))
    stride = max(total // watched_reports, 1) if watched_reports else _CONSTANT_PERIOD
    period = stride if ask_once else scenario.report_period
    for steps, first in enumerate(range(ran.slot + 1, total, period), 1):
        if not ask_once:
            ran.offer(controller.answer(report))
        report = ran.step(period if first + period < total else total - first)
        if watch:
            watch(report, ran.cells)
        if progress and (ask_once or steps % 256 == 0):
            progress(ran.slot + 1, total)
    return Evaluation(scenario.run_kpis(ran.cells), ran.cells)


def curriculum(policy_config: PolicyConfig, scenario: Scenario) -> list[Scenario]:
    """The scenarios that the policy trains in. What the user set wins over their changes."""
    if policy_config.algorithm.learner is None:
        raise FairbeamError(
            f"{policy_config.task} policy '{policy_config.name}' has nothing to learn"
        )
    settings: Any = policy_config.settings
    own = scenario.model_fields_set
    return [
        vary(scenario, {key: value for key, value in changes.items() if key not in own})
        for changes in settings.curriculum_for(own)
    ]


def training(
    policy_config: PolicyConfig,
    scenario: Scenario,
    seed: int,
    start: Model | None = None,
    device: str = "cpu",
) -> Iterator[tuple[int, int, "Learner"]]:
    """Learn, and yield (steps done, steps in all, the learner) before each step and at the end."""
    worlds = curriculum(policy_config, scenario)
    from fairbeam.learning.learner import build_learner  # evaluation needs no torch

    settings: Any = policy_config.settings
    rng = np.random.default_rng(seed)
    firsts = itertools.count(FIRST_TRAINING_CELL, settings.train_cells)

    def episode(world: Scenario) -> tuple[Ran, Controller]:
        ids = range(first := next(firsts), first + settings.train_cells)
        ran = Ran(world.build(seed, ids, explore=[True] * len(ids)))
        return ran, Controller(policy_config, ran.shard, rng, learning=True)

    loops = [episode(world) for world in worlds]
    learner = build_learner(policy_config, loops[0][0].shard, seed, device)
    learner.offline = True
    if start is None and settings.starts_from_pretrained:
        start = policy_config.pretrained()
    if start is not None:
        learner.start_from(start)
    total = settings.train_steps + settings.final_updates
    updates_due = 0.0
    for step in range(settings.train_steps):
        yield step, total, learner
        if step % settings.publish_every == 0:
            model = learner.model()
            for _, controller in loops:
                controller.serve(model, step // settings.publish_every + 1)
        for index, world in enumerate(worlds if settings.episode_steps else ()):
            # The worlds take turns, so that the experience always mixes new cells and old ones.
            age = step + index * settings.episode_steps // len(worlds)
            if step and age % settings.episode_steps == 0:
                loops[index] = episode(world)
                loops[index][1].serve(model, step // settings.publish_every + 1)
        for ran, controller in loops:
            report = ran.step()
            ran.offer(controller.answer(report))
            if (experience := controller.experience(report)) is not None:
                learner.add(experience)
        updates_due += settings.updates_per_step
        while updates_due >= 1:
            learner.update()
            updates_due -= 1
    for step in range(settings.train_steps, total):
        yield step, total, learner
        learner.update()
    yield total, total, learner


def train(
    policy_config: PolicyConfig,
    scenario: Scenario,
    seed: int,
    start: Model | None = None,
    *,
    device: str = "cpu",
    progress: Progress | None = None,
) -> Model:
    """The model that `training` ends with."""
    for done, total, learner in training(policy_config, scenario, seed, start, device):
        if progress:
            progress(done, total)
        if done == total:
            return learner.model()
    raise AssertionError("training ends with its last step")
