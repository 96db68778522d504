import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from fairbeam.learning.replay import Replay


@given(st.integers(1, 12), st.lists(st.integers(1, 12), min_size=1, max_size=5))
def test_the_ring_keeps_the_newest_rows_whole(capacity, counts):
    replay, added = Replay(capacity, np.random.default_rng(0), torch.device("cpu")), 0
    for count in counts:
        number = added + np.arange(min(count, capacity))
        added += len(number)
        grid = number[:, None, None] * np.ones((3, 5))
        replay.add({"odd": number % 2 == 1, "grid": grid.astype(np.float32), "number": number})
    drawn = replay.sample(500)
    assert set(drawn["number"].tolist()) == set(range(max(added - capacity, 0), added))
    assert drawn["odd"].equal(drawn["number"] % 2 == 1)
    assert (drawn["grid"] == drawn["number"][:, None, None]).all()
