"""The site's written goals, as Teach edits them. They are saved in the site file."""

from collections.abc import Sequence

from fastapi import APIRouter

from capture.errors import InputError
from service.domain.events import Schema
from service.domain.goal_settings import GoalSettings, check_names
from service.domain.merging import merge
from service.recognition.dataset import UNKNOWN
from service.web.api.dependencies import ADMIN, Running

router = APIRouter(prefix="/api/v1/setup", dependencies=[ADMIN], tags=["set-up"])


class GoalList(Schema):
    goals: tuple[GoalSettings, ...]
    activities: list[str]
    """The model's, which are what a step may name."""


class GoalEdit(Schema):
    goals: tuple[GoalSettings, ...]
    based_on: tuple[GoalSettings, ...] | None = None


@router.get("/goals")
def goals(service: Running) -> GoalList:
    activities = [name for name in service.model.activities if name != UNKNOWN]
    return GoalList(goals=service.saved_site().goals, activities=activities)


@router.put("/goals", status_code=204)
def save_goals(service: Running, edit: GoalEdit) -> None:
    if len(_by_name(edit.goals)) < len(edit.goals):
        raise InputError("Two goals have the same name. Rename one.")
    with service.editing:
        saved = service.saved_site().goals
        base = saved if edit.based_on is None else edit.based_on
        merged = [
            *merge(_by_name(base), _by_name(edit.goals), _by_name(saved), "the goal").values()
        ]
        try:
            check_names(merged, activities=service.model.activities)
        except ValueError as error:
            raise InputError(
                f"The model in use cannot follow these goals: {error}. For a new activity, train "
                "a model and switch to it first."
            ) from None
        tables = [goal.model_dump(exclude_defaults=True) for goal in merged]
        service.change_site({"goals": tables or None})


def _by_name(goals: Sequence[GoalSettings]) -> dict[str, GoalSettings]:
    return {goal.name: goal for goal in goals}
