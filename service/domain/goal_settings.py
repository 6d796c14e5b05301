"""Goals as a site file writes them: plain lists of steps."""

from collections.abc import Collection, Sequence
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from capture.settings import Settings

Name = Annotated[str, Field(min_length=1, max_length=100)]
# Every step of a goal that can be interrupted is paired with every step of its sub-goals.
MOST_STEP_PAIRS = 2000
MOST_GOALS = 40


class StepSettings(Settings):
    activity: tuple[Name, ...] = Field(min_length=1)
    """Any of these, in any mix, is this step."""
    zone: Name | None = None
    """Where it is done. By default, anywhere."""
    optional: bool = False
    longest_s: float | None = Field(None, gt=0)
    """Longer than this is a deviation. By default the limit is learned from the cycles seen."""

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_names(cls, written: object) -> object:
        if isinstance(written, str | list):
            written = {"activity": written}
        if isinstance(written, dict) and isinstance(written.get("activity"), str):
            return {**written, "activity": [written["activity"]]}
        return written


class GoalSettings(Settings):
    name: Name
    steps: tuple[StepSettings, ...] = Field(min_length=1, max_length=50)
    interrupts: tuple[Name, ...] = ()
    """Makes this a sub-goal of those goals, which resume where they left off once it is done."""
    needs: tuple[Name, ...] = ()
    """Stations that must be stocked. An empty one is the first suspect for a deviation."""
    restocks: tuple[Name, ...] = ()
    """Stations that this sub-goal fills. An interruption while one is empty is reported."""
    resume_within_s: float = Field(600.0, ge=0)
    """How long the goal waits, once its worker has left the view, for someone to take it up."""

    @model_validator(mode="after")
    def _has_a_required_step(self) -> Self:
        if all(step.optional for step in self.steps):
            raise ValueError(f"every step of goal {self.name!r} is optional; require at least one")
        if self.restocks and not self.interrupts:
            raise ValueError(f"goal {self.name!r} has `restocks`, so say what it `interrupts`")
        return self


def _check_together(goals: tuple[GoalSettings, ...]) -> tuple[GoalSettings, ...]:
    by_name: dict[str, GoalSettings] = {}
    for goal in goals:
        if by_name.setdefault(goal.name, goal) is not goal:
            raise ValueError(f"two goals are named {goal.name!r}; rename one")
    pairs = 0
    for goal in goals:
        pairs += len(goal.steps)
        for name in goal.interrupts:
            if name not in by_name:
                raise ValueError(
                    f"goal {goal.name!r} interrupts {name!r}, which is not a goal; "
                    f"choose from {', '.join(by_name)}"
                )
            if by_name[name].interrupts:
                raise ValueError(
                    f"goal {goal.name!r} interrupts {name!r}, which is itself a sub-goal; "
                    "name a goal that has no `interrupts`"
                )
            pairs += len(goal.steps) * len(by_name[name].steps)
    if pairs > MOST_STEP_PAIRS:
        raise ValueError(
            f"the goals have {pairs} steps, counting each sub-goal once for every step that it "
            f"can interrupt, and the limit is {MOST_STEP_PAIRS}; merge steps or remove sub-goals"
        )
    return goals


WrittenGoals = Annotated[
    tuple[GoalSettings, ...], Field(max_length=MOST_GOALS), AfterValidator(_check_together)
]


def check_names(
    goals: Sequence[GoalSettings],
    *,
    activities: Collection[str] | None = None,
    zones: Collection[str] | None = None,
    stations: Collection[str] | None = None,
) -> None:
    """Raises ValueError for a misspelt name, which would make a step that never happens."""
    for goal in goals:
        for kind, used, known in (
            ("activity", [name for step in goal.steps for name in step.activity], activities),
            ("zone", [step.zone for step in goal.steps if step.zone], zones),
            ("station", goal.needs + goal.restocks, stations),
        ):
            for name in used:
                if known is not None and name not in known:
                    remedy = f"choose from {', '.join(sorted(known))}" if known else "define it"
                    raise ValueError(
                        f"goal {goal.name!r} names the unknown {kind} {name!r}; {remedy}"
                    )
