"""Explained deviations, from a simulated `.bag` to events

**The input is simulated.** A worker hangs one board from the stack, walks back to the stack, goes
on to the store and hangs a board from there. The motion is the same whether the first board was the
stack's last or not. Each scene is written as a `.bag` and read by `workface analyze`, with the real
pose network, the default model and the demo's written goals. Seeds change the worker's movements
and the sensor noise. Seed 0 was used in development.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import tomlkit

from benchmarks.page import table
from capture.simulator.drywall import detour_scene
from capture.simulator.recording import write_recording
from service.cli.commands.demo import GOALS

SEEDS = (0, 1)


def deviations(folder: Path, stack_empty: bool, seed: int) -> list[dict]:
    scene, camera = detour_scene(stack_empty, seed)
    bag, site = folder / "detour.bag", folder / "site.toml"
    write_recording(scene, bag)
    written = camera.model_dump(mode="json", include={"zones", "stations"}) | {"source": bag.name}
    site.write_text(tomlkit.dumps({"cameras": [written], "goals": list(GOALS)}))
    options = "--config", site, "--events", "deviation", "--format", "jsonl"
    command = [sys.executable, "-m", "service", "analyze", bag, *options]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in lines.splitlines()]


def measure() -> str:
    rows = []
    for seed in SEEDS:
        for stack_empty in (True, False):
            with tempfile.TemporaryDirectory() as folder:
                events = deviations(Path(folder), stack_empty, seed)
            scene = [seed, "empty" if stack_empty else "stocked"]
            rows += [
                [*scene, event["cause"] or "hidden", f"{event['probability']:.2f}", event["reason"]]
                for event in events
            ] or [[*scene, "", "", "No deviation was reported."]]
    return table(["seed", "stack", "cause", "probability", "every deviation reported"], rows)
