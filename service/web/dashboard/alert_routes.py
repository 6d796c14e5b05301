"""The alert rules that the Set up page edits. They are saved in the site file."""

from fastapi import APIRouter

from capture.errors import InputError
from service.domain.alert_settings import AlertRule, check_alert_names
from service.domain.events import Schema
from service.domain.merging import merge
from service.pipeline.site_model import goal_names
from service.web.api.dependencies import ADMIN, Running

router = APIRouter(prefix="/api/v1/setup/alerts", dependencies=[ADMIN], tags=["set-up"])


class AlertRules(Schema):
    rules: tuple[AlertRule, ...]


class AlertForm(AlertRules):
    sources: list[str]
    goals: list[str]
    """With `sources`, the names that a rule may choose from."""


class AlertEdit(AlertRules):
    based_on: AlertRules | None = None
    """The rules as the form loaded them. With it, other people's changes since are kept."""


@router.get("")
def alert_rules(service: Running) -> AlertForm:
    site, names = service.saved_site(), [source.name for source in service.status().sources]
    sources = sorted({*names, *(name.partition("/")[0] for name in names)})
    return AlertForm(rules=site.alerts, sources=sources, goals=goal_names(site, service.model))


@router.put("", status_code=204)
def save_alert_rules(service: Running, edit: AlertEdit) -> None:
    with service.editing:
        site = service.saved_site()
        try:
            check_alert_names(edit.rules)
        except ValueError as error:
            raise InputError(f"Nothing was saved: {error}.") from None
        versions = (edit.based_on.rules if edit.based_on else site.alerts, edit.rules, site.alerts)
        base, mine, theirs = ({rule.name: rule for rule in rules} for rules in versions)
        service.change_site({"alerts": [*merge(base, mine, theirs, "the alert").values()] or None})
