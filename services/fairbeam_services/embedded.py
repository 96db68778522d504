"""Several services in one process, sharing memory in place of Redis. gRPC stays real."""

import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from importlib import import_module
from typing import Any, Literal, get_args

from fairbeam.process.settings import ProcessSettings
from fairbeam.settings import configure
from fairbeam_services import MODULES
from fairbeam_services.store.memory import MemoryStore

Hosted = Literal["trainer", "beam-agent", "gpf-controller", "a1"]


class EmbeddedSettings(ProcessSettings):
    services: dict[Hosted, dict[str, Any]] = {name: {} for name in get_args(Hosted)}  # noqa: RUF012
    """The services to host, each with its own settings."""


SETTINGS = EmbeddedSettings


def serve(settings: EmbeddedSettings, stop: threading.Event) -> None:
    if "trainer" in settings.services:
        # What torch's optimisers import. Later, those seconds would hold up the agents' threads.
        import_module("torch._dynamo")
    store = MemoryStore()
    hosted = []
    for name, values in settings.services.items():
        module = import_module(MODULES[name])
        hosted.append((module.serve, configure(module.SETTINGS, values, f"services.{name}.")))
    with ThreadPoolExecutor(len(MODULES)) as pool:
        running = [pool.submit(run, own, stop, store) for run, own in hosted]
        while running and not wait(running, 0.2, FIRST_EXCEPTION).done:
            pass
        stop.set()
    for result in running:
        result.result()
