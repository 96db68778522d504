"""Trains the tracker's network to predict the best beam, with audit sweeps as labels."""

import copy
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fairbeam.arrays import Array
from fairbeam.beam.algorithms.tracker.audits import PATCHES, checked_audits, thinned, training_rows
from fairbeam.beam.algorithms.tracker.beam_features import BEAM_FEATURES, USER_FEATURES
from fairbeam.beam.algorithms.tracker.memory import FEATURES, LONG_TERM
from fairbeam.beam.algorithms.tracker.network import BeamNetwork
from fairbeam.beam.algorithms.tracker.settings import TrackerSettings
from fairbeam.learning.export import Signature
from fairbeam.learning.learner import Learner
from fairbeam.learning.replay import Replay
from fairbeam.model import Model
from fairbeam.policy import Experience

_LEAST_ROWS = 16
_LIVE_BATCH = 96  # live audits are scarce, so the trainer takes many small steps
_WARM_UP_STEPS = 100
_DECAY_SHARE = 0.7  # the last share of an offline run, in which the learning rate falls to 0
_DECAY_ROWS = 2000  # live, the audit rate and the learning rate decay after this many rows
_SETTLED_RATE = 0.08  # of the learning rate, for a trained model in the live loop
_WARM_START_RATE = 0.3  # of the learning rate, when `fairbeam train` goes on from a model
_AVERAGING = 0.02
_RATE_FACTORS = (1.0, 5.0, 3.0)  # biases and per-beam weights are few, so they learn faster
_INDICES = (*PATCHES, "places")


class TrackerLearner(Learner):
    """Maximum likelihood on the audits. The model that is served averages the recent weights."""

    settings: TrackerSettings
    added_modules = ("per_beam",)

    def build(self) -> None:
        self._online = BeamNetwork(self.settings.hidden).to(self.device)
        self.network = copy.deepcopy(self._online).requires_grad_(False).eval()
        self.modules = nn.ModuleList([self._online, self.network])
        weights = dict(self._online.named_parameters())
        bias = weights.pop("beam_bias")
        # In this order, each weight keeps the index of its moments in checkpoints of version 0.1.
        groups: list[dict[str, Any]] = [
            {"params": [value for name, value in weights.items() if "per_beam" not in name]},
            {"params": [bias], "weight_decay": 0.0},
            {"params": list(self._online.per_beam.parameters()), "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(
            groups,
            betas=(0.9, 0.99),
            weight_decay=self.settings.weight_decay,
            fused=True,
        )
        example = {
            "features": torch.zeros(2, FEATURES),
            "far": torch.zeros(2, 64, LONG_TERM),
            **{name: torch.zeros(2, 64, dtype=torch.int64) for name in _INDICES},
            "by_beam": torch.zeros(2, BEAM_FEATURES, 64),
            "by_user": torch.zeros(2, USER_FEATURES),
        }
        beam_axes = {name: [1] for name in ("far", *_INDICES, "chance")} | {"by_beam": [2]}
        self.signature = Signature(example, ["chance"], beam_axes)
        self._audits = Replay(self.settings.replay_rows, self.rng, self.device)
        self._steps, self._peak_share = 0, 1.0
        self._codebook_sizes: set[int] = set()

    def adopt_sizes(self, shapes: Mapping[str, Sequence[int]]) -> None:
        """The default sizes were other ones in version 0.1, whose files do not name them."""
        layers = {
            int(found[1]): shape[0]
            for name, shape in shapes.items()
            if (found := re.search(r"layers\.(\d+)\.bias$", name))
        }
        hidden = tuple(width for _, width in sorted(layers.items()))
        if (
            hidden not in ((), self.settings.hidden)
            and "hidden" not in self.settings.model_fields_set
        ):
            self.settings = self.settings.model_copy(update={"hidden": hidden})
            self.build()

    def start_from(self, model: Model) -> None:
        super().start_from(model)
        self._online.load_state_dict(self.network.state_dict())
        self._peak_share = _WARM_START_RATE

    @property
    def exploration(self) -> float:
        """The share of scans that are audits."""
        if self.offline:
            return 1.0 if self._steps_left > 0 else self.settings.audit_rate
        return max(self.settings.audit_rate, self._live_decay**2)

    def store(self, experience: Experience) -> None:
        weights: Array | None = None
        if self.offline:  # live audits are scarce
            experience, weights = thinned(experience, self.rng)
        rows = dict(training_rows(checked_audits(experience), self.rng))
        rows["weight"] = np.ones(len(rows["far"])) if weights is None else weights
        self._codebook_sizes.add(experience["power"].shape[1])
        self._audits.add({name: _compact(name, values) for name, values in rows.items()})

    def learn(self) -> float | None:
        self._steps += 1
        if len(self._audits) < _LEAST_ROWS:
            return None
        assert self.optimizer is not None
        for group, factor in zip(self.optimizer.param_groups, _RATE_FACTORS, strict=True):
            group["lr"] = self.settings.learning_rate * factor * self._rate_share()
        if len(self._codebook_sizes) > 1:  # a bias belongs to one beam of one codebook
            self.optimizer.param_groups[1]["lr"] = 0.0
        size = self.settings.batch_size if self.offline else _LIVE_BATCH
        loss = self.descend(self._loss(self._audits.sample(size)))
        with torch.no_grad():
            step = max(_AVERAGING, 4 / (4 + self.updates))
            for mean, now in zip(self.network.parameters(), self._online.parameters(), strict=True):
                mean.lerp_(now, step)
        return loss

    @property
    def _planned_steps(self) -> int:
        during = self.settings.train_steps * self.settings.updates_per_step
        return int(during * (1 - 1e-9)) + self.settings.final_updates

    @property
    def _steps_left(self) -> int:
        return self._planned_steps - self._steps

    @property
    def _live_decay(self) -> float:
        return _DECAY_ROWS / max(self.rows, _DECAY_ROWS)

    def _rate_share(self) -> float:
        if self.offline:
            share = (max(self._steps_left, 0) + 1) / (_DECAY_SHARE * self._planned_steps + 1)
            share = min(share, 1.0) * self._peak_share
        else:
            # A trained model would overfit a site's first few audits.
            share = max(self._live_decay, _SETTLED_RATE * min(len(self._audits) / _DECAY_ROWS, 1))
        return min(share, 1.0) * min(self._steps / _WARM_UP_STEPS, 1.0)

    def _loss(self, batch: Mapping[str, Tensor]) -> Tensor:
        """The mean of −ln Σ P(beam is best) P(readings | beam is best), over the scanned beams."""
        rows = {n: part.long() if n in _INDICES else part.float() for n, part in batch.items()}
        scores = self._online.scores(*(rows[name] for name in self.signature.inputs))
        scores = scores + rows["log_count"]
        losses = _log_sum_exp(scores) - _log_sum_exp(scores + rows["evidence"])
        return losses @ rows["weight"] / rows["weight"].sum()


def _compact(name: str, values: Array) -> Array:
    """Half the memory. Torch converts to 16 bits many times faster than numpy."""
    if name in _INDICES:
        return values.astype("uint8")
    return torch.from_numpy(values).clamp(-1e4, 1e4).half().numpy()


def _log_sum_exp(terms: Tensor) -> Tensor:
    """Along axis 1, leaving out terms so small that they would be slow denormal numbers."""
    return terms.clamp(min=terms.detach().amax(1, keepdim=True) - 30).logsumexp(1)
