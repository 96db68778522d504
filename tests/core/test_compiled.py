import copy
import os
import pickle

import numpy as np
import pytest

from fairbeam.compiled import drop_stale_cache
from fairbeam_sim.ran import Ran
from fairbeam_sim.scenarios import load_scenario


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda ran: pickle.loads(pickle.dumps(ran))])
def test_a_copied_simulator_goes_on_alike_and_apart(clone):
    ran = Ran(load_scenario("gpf").build(0, [0]))
    ran.step(20)
    other = clone(ran)
    ahead = other.step(30)
    np.testing.assert_array_equal(ran.step(30).throughput_mbps, ahead.throughput_mbps)


def test_a_changed_source_drops_the_older_loops_of_its_folder(tmp_path):
    (tmp_path / "__pycache__").mkdir()
    ages = {"caller.py": 1, "__pycache__/old.nbi": 2, "callee.py": 3, "__pycache__/new.nbi": 4}
    for name, seconds in ages.items():
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (seconds, seconds))
    drop_stale_cache(str(tmp_path / "caller.py"))
    assert [path.name for path in tmp_path.glob("*/*.nbi")] == ["new.nbi"]
