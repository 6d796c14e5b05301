"""The `workface demo` command."""

from service.cli.options import Host, ModelFile, Port

GOALS = (
    {
        "name": "hang_board",
        "needs": ["boards"],
        "steps": [
            {"activity": "pick_up", "zone": "stack"},
            "carry",
            {"activity": "put_down", "optional": True},
            {"activity": ["overhead_work", "tool_work", "low_work"], "zone": "wall"},
        ],
    },
    {
        "name": "fetch_screws",
        "interrupts": ["hang_board"],
        "steps": ["walk", {"activity": "pick_up", "zone": "bench"}, ["carry", "walk"]],
    },
    {
        "name": "cut_board",
        "steps": [
            {"activity": ["tool_work", "idle"], "zone": "cutting"},
            {"activity": "pick_up", "zone": "cutting"},
            "carry",
            "put_down",
        ],
    },
)


def demo(
    host: Host = None,
    port: Port = None,
    model: ModelFile = None,
) -> None:
    """Serve a simulated drywall crew through the whole pipeline, until Ctrl-C."""
    from capture.simulator.drywall_plan import CAMERA_SETTINGS
    from service.cli.startup.serve import run_service
    from service.domain.site import Site

    site = Site.model_validate({"cameras": [CAMERA_SETTINGS], "goals": GOALS, "crew_size": 3})
    run_service(site, model=model, host=host, port=port, loop=True)
