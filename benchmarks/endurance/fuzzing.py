"""Fuzzing

Each reader of ours gets seeded mutations of a sound file: bytes changed, cut, repeated or made
awkward, also inside an archive's member with its checksum mended. It must read the file or refuse
it with one message, within 10 s. The fuzzer is blind to coverage, and the SDK's and OpenCV's
readers are not under test. Schemathesis then tries every operation of the API as an admin, with one
track in Teach.
"""

import re
import sys
import tempfile
from pathlib import Path

from benchmarks.page import table
from harness.fuzzing import fuzz, readers
from harness.serving import serve, write_crew_track

MUTANTS = 1500
EXAMPLES = 100


def measure():
    columns = ("read", "refused", "crashes", "hangs")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        found = {name: fuzz(*reader, MUTANTS) for name, reader in readers(folder).items()}
        with serve(write_crew_track(folder / "north.npz", 120), "--speed", 0) as server:
            server.wait_finished()
            run = server.try_every_operation(folder, "--max-examples", EXAMPLES)
    if run.returncode:
        print(run.stdout, file=sys.stderr)
    rows = [[name, *(outcomes[column] for column in columns)] for name, outcomes in found.items()]
    operations, cases = (
        re.search(x, run.stdout)[1] for x in (r"Tested: (\d+)", r"(\d+) generated")
    )
    return (
        f"{table(['reader', *columns], rows)}\n\nSchemathesis sent {int(cases):,} requests to "
        f"{operations} operations, and found {'a' if run.returncode else 'no'} server error."
    )
