"""The check that a model passes before it is served or published."""

from collections.abc import Callable

import numpy as np

from fairbeam import limits
from fairbeam.controller import Controller
from fairbeam.errors import FairbeamError, ModelError
from fairbeam.model import Model
from fairbeam.recipe import Recipe
from fairbeam.task import TASKS

_LARGEST = {"users": limits.MAX_USERS, "beams": limits.MAX_BEAMS}


def vet(model: Model, recipe: Recipe, pause: Callable[[], None] = lambda: None) -> Model:
    """Return `model`, or raise ModelError if it is for another policy or fails on a few reports.

    `pause` is called between the steps.
    """
    pause()
    model.check_is_for(recipe.task, recipe.name)
    for name, size in model.info.requires.items():
        if not 1 <= size <= _LARGEST.get(name, size):
            raise ModelError(f"the model requires {size} {name}, which is beyond the limits")
    shard, reports = TASKS[recipe.task].probe(model.info.requires)
    try:
        controller = Controller(recipe, shard, np.random.default_rng(0))
        controller.serve(model)
        for report in reports:
            pause()
            controller.answer(report)
            pause()
    except FairbeamError as error:
        raise ModelError(str(error)) from None
    except Exception as error:  # a wrong shape can surface as anything, in the graph or after it
        cause = " ".join(str(error).split())[:200]
        raise ModelError(f"the model has the wrong shape for '{recipe.name}': {cause}") from None
    return model
