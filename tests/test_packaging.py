import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_file_of_the_three_packages(tmp_path):
    uv = shutil.which("uv", path=Path(sys.executable).parent)
    if uv is None:
        pytest.skip("needs the uv that ./run installs")
    subprocess.run(
        [uv, "build", "-q", "--system-certs", "--wheel", "-o", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    wanted = {
        path.relative_to(ROOT).as_posix()
        for package in ("hmm_core", "capture", "service")
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert "service/default_model/model.npz" in packed
    assert packed == wanted


def test_help_imports_nothing_heavy():
    program = "import sys, service.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "numba", "pydantic", "fastapi", "cv2", "rich"}.intersection(loaded)


def test_capture_can_be_started_before_the_slow_imports():
    program = "import sys, service.cli.startup.serve, service.runtime.batch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numba", "scipy", "fastapi", "cv2"}.intersection(loaded)
