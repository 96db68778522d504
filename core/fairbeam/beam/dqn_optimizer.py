"""The optimiser of the distributed and the centralised DQNs."""

from torch import nn
from torch.optim import Adam

from fairbeam.beam.dqn import DqnSettings


def adam(network: nn.Sequential, settings: DqnSettings) -> Adam:
    hidden, _, output = network
    output_rate = settings.learning_rate * settings.output_rate_factor
    optimizer = Adam(hidden.parameters(), settings.learning_rate, fused=True)
    optimizer.add_param_group({"params": output.parameters(), "lr": output_rate})
    return optimizer
