"""Feeds the file readers seeded mutations of sound files."""

import io
import json
import random
import re
import shutil
import signal
import traceback
import zipfile
from collections import Counter
from pathlib import Path

from capture.errors import InputError
from capture.skeleton.importers.openpose import read_openpose
from capture.skeleton.tracks import read_track
from capture.sources.bag_repair import repair_bag
from capture.sources.file_checks import check_recording, count_color_images
from harness.recordings import write_bag
from harness.serving import ROOT, write_crew_track
from service.default_model import DEFAULT_MODEL
from service.domain.site_file import load_site
from service.recognition.labels import read_labels
from service.recognition.model import load_model

AWKWARD = [
    *(b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\0\0", b"\0\0\xc0\x7f", b"\0", b"\xc3"),
    *(b"-1", b"0", b"1e999", b"nan", b"9" * 30, b"true", b"null", b'""', b"[]", b"{}", b"~no"),
    *(b'"', b",", b"\n", b"[" * 2000, b"\\u0000", b"()", b"<U9", b"|O"),
]


class Hang(BaseException):
    pass


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        # Headers, where the lengths and shapes are, come first.
        at = rng.randrange(min(len(data), rng.choice([128, 8192, 1 << 30])) + 1)
        span, word = rng.choice([1, 4, 40]), rng.choice(AWKWARD)
        match rng.randrange(6):
            case 0:
                data[at : at + 1] = rng.randbytes(1)
            case 1:
                data[at : at + len(word)] = word
            case 2:
                del data[at : rng.choice([at + span, len(data)])]
            case 3:
                data[at:at] = data[at : at + span]
            case _ if values := list(re.finditer(rb'-?\d[\d.]*|"\w+"', data[:20_000])):
                data[slice(*rng.choice(values).span())] = word
    return bytes(data)


def mutant(data, rng):
    if not data.startswith(b"PK") or rng.random() < 0.3:
        return mutated(data, rng)
    with (
        zipfile.ZipFile(io.BytesIO(data)) as sound,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        victim = rng.choice(sound.namelist())
        for name in sound.namelist():
            new.writestr(
                name, mutated(sound.read(name), rng) if name == victim else sound.read(name)
            )
    return out.getvalue()


def readers(folder):
    """Each reader, with the sound file that it starts from."""

    def index(path):
        if check_recording(path) == "bag":
            count_color_images(path, "bag")

    def repair(path):
        (folder / "repaired.bag").unlink(missing_ok=True)
        repair_bag(path, folder / "repaired.bag")

    labels = folder / "labels.csv"
    labels.write_text("sequence,start_s,end_s,activity,subject\na,0,1.5,walk,1\na,1.5,4,idle,1\n")
    (folder / "openpose").mkdir()
    person = {"pose_keypoints_2d": [x for n in range(25) for x in (300 + n, 20.5 * n, 0.9)]}
    for frame in range(40):
        keypoints = folder / "openpose" / f"a_{frame:012}_keypoints.json"
        keypoints.write_text(json.dumps({"version": 1.3, "people": [person]}))
    bag = write_bag(folder / "short.bag", 3)
    return {
        "Site file": (load_site, Path(shutil.copy(ROOT / "configs" / "drywall.toml", folder))),
        "Track": (read_track, write_crew_track(folder / "track.npz", 2)),
        "Model": (load_model, Path(shutil.copy(DEFAULT_MODEL, folder))),
        "Labels": (read_labels, labels),
        "OpenPose JSON": (lambda path: read_openpose([path], 30), keypoints),
        "`.bag` index": (index, bag),
        "`.bag` repair": (repair, bag),
    }


def fuzz(read, path, mutants):
    def hang(*_):
        raise Hang

    sound, rng, outcomes = path.read_bytes(), random.Random(0), Counter()
    read(path)
    before = signal.signal(signal.SIGPROF, hang)
    for _ in range(mutants):
        path.write_bytes(mutant(sound, rng))
        signal.setitimer(signal.ITIMER_PROF, 10)
        try:
            read(path)
            outcomes["read"] += 1
        except InputError:
            outcomes["refused"] += 1
        except (Exception, Hang) as error:
            outcomes["hangs" if isinstance(error, Hang) else "crashes"] += 1
            traceback.print_exc()
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, before)
    path.write_bytes(sound)
    return outcomes
