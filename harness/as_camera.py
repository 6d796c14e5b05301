"""`workface`, with each file named `camera*` taken for a live camera, which tests lack."""

from capture.sources import source_name
from service.cli.main import main
from service.runtime.supervision import plan

if __name__ == "__main__":
    plan.is_live = lambda camera: source_name(camera).startswith("camera")
    main()
