"""How many things this process can do at once."""


def usable_cores() -> int:
    """Unlike `os.cpu_count`, OpenCV's count keeps to a container's quota and to CPU affinity."""
    import cv2

    return cv2.getNumberOfCPUs()
