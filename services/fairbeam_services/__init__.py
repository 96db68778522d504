"""The processes of the controller, and the runtime that they share."""

MODULES = {
    "beam-agent": "fairbeam_services.beam_agent",
    "gpf-controller": "fairbeam_services.gpf_controller",
    "trainer": "fairbeam_services.trainer.service",
    "a1": "fairbeam_services.a1.service",
    "edgeric": "fairbeam_services.edgeric.service",
    "embedded": "fairbeam_services.embedded",
}
"""By service. Each has SETTINGS, a class, and serve(settings, stop)."""
