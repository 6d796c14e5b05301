"""A routine is the normal way to reach one goal: its steps, and which may follow which."""

from collections import deque
from functools import cached_property
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from service.domain.goal_settings import GoalSettings, Name

NO_GOAL = ""
"""The name under which the learned level speaks for time that serves no goal."""
START = END = -1
"""In place of a step's number: before the first step, or after the last."""
Probability = Annotated[float, Field(gt=0, le=1)]
Seconds = Annotated[float, Field(ge=0)]

# For a written sub-goal: the chance that it breaks in after any one step.
_WRITTEN_INTERRUPTION = 0.05
_LONGEST_STEP_S = 7 * 86_400


class _RoutinePart(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Step(_RoutinePart):
    activities: tuple[Name, ...] = Field(min_length=1)
    zone: Name | None = None
    following: dict[int, Probability] = Field(min_length=1)
    """The chance of each next step, or of the `END`."""
    longest_s: Seconds | None = None
    usual_s: Annotated[Seconds, Field(le=_LONGEST_STEP_S)] | None = None

    @property
    def title(self) -> str:
        return " or ".join(self.activities) + (f" in {self.zone}" if self.zone else "")


class Routine(_RoutinePart):
    name: Name
    steps: tuple[Step, ...] = Field(min_length=1)
    first: dict[int, Probability] = Field(min_length=1)
    weight: Probability = 1.0
    """How readily it is begun by itself, against the other routines."""
    interrupts: dict[Name, Probability] = {}
    """For each goal, the chance that this one breaks in after any one of its steps."""
    essential: tuple[Name, ...] | None = None
    """The activities that every labelled execution had, once or twice. None if it is written."""
    needs: tuple[Name, ...] = ()
    restocks: tuple[Name, ...] = ()
    resume_within_s: Seconds = GoalSettings.model_fields["resume_within_s"].default

    @model_validator(mode="after")
    def _steps_exist(self) -> Self:
        named = {*self.first, *(number for step in self.steps for number in step.following)}
        if END in self.first or not named <= {END, *range(len(self.steps))}:
            raise ValueError(f"goal {self.name!r} leads to a step that it does not have")
        return self

    @classmethod
    def written(cls, goal: GoalSettings) -> Self:
        def after(number: int) -> dict[int, float]:
            options: dict[int, float] = {}
            share = 1.0
            for later in range(number + 1, len(goal.steps)):
                if not goal.steps[later].optional:
                    return options | {later: share}
                options[later] = share = share / 2
            return options | {END: share}

        steps = tuple(
            Step(
                activities=step.activity,
                zone=step.zone,
                following=after(number),
                longest_s=step.longest_s,
            )
            for number, step in enumerate(goal.steps)
        )
        return cls(
            name=goal.name,
            steps=steps,
            first=after(START),
            weight=0.05 if goal.interrupts else 1.0,
            interrupts=dict.fromkeys(goal.interrupts, _WRITTEN_INTERRUPTION),
            needs=goal.needs,
            restocks=goal.restocks,
            resume_within_s=goal.resume_within_s,
        )

    @property
    def is_written(self) -> bool:
        return self.essential is None

    def after(self, step: int) -> dict[int, float]:
        return self.first if step == START else self.steps[step].following

    def due_after(self, step: int) -> int:
        """The likeliest next step, or this one if the goal is likelier to end."""
        options = self.after(step)
        due = max(options, key=options.__getitem__)
        return step if due == END else due

    def needs_step(self, step: int) -> bool:
        """Whether leaving it out is a deviation, where no route goes round it."""
        return self.essential is None or self.steps[step].activities[0] in self.essential

    @cached_property
    def swaps(self) -> frozenset[tuple[int, int]]:
        """The pairs of neighbouring steps whose order matters."""
        return frozenset(
            (first, second)
            for first, step in enumerate(self.steps)
            for second in step.following.keys() - {END}
            if step.activities != self.steps[second].activities
            and (self.needs_step(first) or self.needs_step(second))
        )

    def can_swap(self, done: int, first: int, second: int) -> bool:
        """Whether, after the step `done`, doing `second` before `first` would show.

        Not in the middle of A B A B, since A A B B looks like one pair, with the other left out.
        """
        if (first, second) not in self.swaps:
            return False
        a, b = self.steps[second].activities, self.steps[first].activities
        following = (self.steps[step].activities for step in self.after(second) if step != END)
        return done == START or self.steps[done].activities != a or b not in following

    def between(self, earlier: int, later: int) -> tuple[int, ...]:
        """The fewest steps that lie between two. Either may be the `START` or the `END`."""
        routes: deque[tuple[int, tuple[int, ...]]] = deque([(earlier, ())])
        visited = {END}
        while routes:
            step, passed = routes.popleft()
            if later in (options := self.after(step)):
                return passed
            for following in sorted(options.keys() - visited, key=lambda n: (-options[n], n)):
                visited.add(following)
                routes.append((following, (*passed, following)))
        return ()
