"""The options of training. The defaults suit every data set tried."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from capture.errors import InputError
from service.recognition.dataset import Recording
from service.recognition.metadata import Method
from service.recognition.model import Model
from service.recognition.training.augmentation import Variation

Progress = Callable[[float, str], None]
"""Called with the share that is done, and a few words on what is being done."""


@dataclass(frozen=True)
class TrainingOptions:
    method: Method = "hybrid"
    seed: int = 0
    base: Model | None = None
    """A hybrid model to adapt. It keeps its activities, and gains those that are new."""
    effort: float = 1.0
    """A factor on the amount of training."""
    uniform_transitions: bool = False
    """Any activity is as likely to follow as any other, whatever order the labels have."""
    broad_durations: bool = False
    """Trust the labels' lengths little, as when they come from a script."""
    variation: Variation = field(default_factory=Variation)
    """How much the examples are varied."""
    states: int | None = None
    """Of each activity's left-right HMM. By default 5."""
    codebook: int | None = None
    """How many poses a bag has, by default 128, or how many symbols a stream, by default 32."""

    pretrained: Model | None = None
    """A model whose network the hybrid method starts from, such as the default one."""
    networks: Literal[1, 2] = 2
    """How many the hybrid method trains. The second helps where labels are few."""
    unlabelled: Sequence[Recording] = ()
    """More tracks of the same work, from which the hybrid method learns without labels."""
    self_training: bool = True
    """Whether it does so from those, and from the long unlabelled stretches of labelled tracks."""

    def __post_init__(self) -> None:
        if self.unlabelled and (self.method != "hybrid" or self.base):
            raise InputError("--unlabelled needs the hybrid method, and no --from.")
        for name, size, least, most, methods in (
            ("states", self.states, 1, 30, ("discrete", "gaussian")),
            ("codebook", self.codebook, 2, 1024, ("discrete", "bag-of-poses")),
        ):
            if size is not None and self.method not in methods:
                raise InputError(f"--{name} needs --method {' or '.join(methods)}.")
            if size is not None and not least <= size <= most:
                raise InputError(f"--{name} is {size}. Give a number from {least} to {most}.")


def part_of(progress: Progress, start: float, stop: float) -> Progress:
    return lambda share, text: progress(start + share * (stop - start), text)
