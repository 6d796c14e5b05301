"""The model that ships with Workface, and the code that builds it."""

from pathlib import Path

DEFAULT_MODEL = Path(__file__).with_name("model.npz")
