"""With γ = 0 a Q-value is the expected reward (Meng et al., eq. 14), so learning is regression."""

import torch
from torch import Tensor, nn

from fairbeam.beam.actions import ACTIONS
from fairbeam.beam.dqn_gradient import set_gradient
from fairbeam.beam.dqn_optimizer import adam
from fairbeam.beam.state import STATE_SIZE
from fairbeam.learning.columns import Column
from fairbeam.learning.export import Signature
from fairbeam.learning.layers import perceptron
from fairbeam.learning.replay import Replay
from fairbeam.learning.replayed import Batch, ReplayLearner


class DqnLearner(ReplayLearner):
    optimizer: torch.optim.Adam

    def build(self) -> None:
        network = perceptron((STATE_SIZE, self.settings.hidden, len(ACTIONS)), nn.ReLU)
        # All actions start equal. Random outputs can pick the best window by luck.
        for parameter in network[-1].parameters():
            nn.init.zeros_(parameter)
        self.modules = self.network = network.to(self.device)
        self.signature = Signature({"state": torch.zeros(1, STATE_SIZE)}, ("q",))
        self.optimizer = adam(network, self.settings)
        self.columns = {
            "state": Column((STATE_SIZE,)),
            "action": Column(choices=len(ACTIONS)),
            "reward": Column(),
        }

    @property
    def exploration(self) -> float:
        return self.settings.epsilon(self.rows)

    def fit(self, batch: Batch) -> float:
        return self.descend(self.loss(batch))

    def fit_to(self, replay: Replay) -> float:
        if self.device.type != "cpu":
            return super().fit_to(replay)
        loss = set_gradient(self.network, replay.draw(self.settings.batch_size), **replay.columns)
        self.optimizer.step()
        return loss

    def loss(self, batch: Batch) -> Tensor:
        q = self.network(batch["state"]).gather(1, batch["action"][:, None])
        return nn.functional.mse_loss(q, batch["reward"][:, None])
