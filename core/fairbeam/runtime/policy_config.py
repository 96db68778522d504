"""An algorithm chosen by name, with its settings and model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairbeam.errors import FairbeamError
from fairbeam.model import Model
from fairbeam.policy import Algorithm, LearnerSettings
from fairbeam.replay_settings import ReplaySettings
from fairbeam.runtime.registry import PolicySource, find_algorithm, policy_name
from fairbeam.settings import Settings, configure, merge
from fairbeam.tasks import TASKS

TRAINING_KEYS = """audit_rate capped_cells confidence discount epsilon explore_rows explored_rows
    final_epsilon from_scratch halving_rows hidden memory_rows decay output_rate_factor perturbation
    step_size target_period temperature value_learning_rate weight_decay"""
"""Settings of the built-in learners that a trained policy does not read, beside ReplaySettings."""


@dataclass(frozen=True)
class PolicyConfig:
    task: str
    name: str
    algorithm: Algorithm
    settings: Settings

    @classmethod
    def find(
        cls,
        task: str,
        source: PolicySource,
        settings: Mapping[str, Any] | None = None,
        model: Model | None = None,
    ) -> "PolicyConfig":
        """Look `source` up. `settings` override those that `model` was trained with."""
        name = policy_name(source)
        if model is not None:
            model.check_is_for(task, name)  # first, since `source` may come from the model
        algorithm = find_algorithm(task, source)
        values = merge(model.info.settings if model else {}, settings or {})
        return cls(task, name, algorithm, configure(algorithm.settings, values, "policy."))

    def check_used_in_scoring(self, keys: Iterable[str]) -> None:
        """Refuse a setting that only training reads."""
        kinds = [
            kind for kind in (LearnerSettings, ReplaySettings) if isinstance(self.settings, kind)
        ]
        unused = {key for kind in kinds for key in kind.model_fields}
        if kinds and self.name in TASKS[self.task].algorithms:
            unused |= {*ReplaySettings.model_fields, *TRAINING_KEYS.split()}
        for key in sorted(unused.intersection(keys)):
            raise FairbeamError(f"policy.{key} has no effect outside training")

    def check_runs_outside_ran(self) -> None:
        if self.algorithm.scenario:
            raise FairbeamError(
                f"policy '{self.name}' runs inside the simulated RAN, "
                "so only eval and compare can use it"
            )

    def pretrained(self) -> Model | None:
        path: Path | None = self.algorithm.pretrained
        return Model.load(path) if path else None

    def model_to_serve(self, given: Model | None) -> Model | None:
        """`given`, or else the pretrained model. None only if the policy uses no model."""
        model = given or self.pretrained()
        if model is None and self.algorithm.uses_model:
            raise FairbeamError(
                f"policy '{self.name}' needs a model: make one with `fairbeam train {self.task} "
                f"--policy {self.name} --out FILE` and pass --model FILE"
            )
        return model
