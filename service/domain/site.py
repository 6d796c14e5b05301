"""The site file: what differs from one site to the next."""

import datetime
import re
from pathlib import Path
from typing import Literal, Self, get_args
from zoneinfo import ZoneInfo

import platformdirs
from pydantic import Field, field_validator, model_validator
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from capture.errors import InputError
from capture.settings import CameraSettings, PoseSettings, Settings
from capture.sources import is_live, source_name
from service.domain.alert_settings import AlertRule, check_alert_names
from service.domain.fleet_settings import FleetSettings
from service.domain.goal_settings import WrittenGoals, check_names
from service.domain.publish_settings import MqttSettings, Webhooks
from service.domain.service_settings import LogSettings, ServerSettings, StoreSettings

Category = Literal[
    "direct_work",
    "preparatory_work",
    "tools_equipment",
    "material_handling",
    "travel",
    "waiting",
    "personal",
    "unclassified",
]
CATEGORIES: tuple[Category, ...] = get_args(Category)
DEFAULT_CATEGORIES: dict[str, Category] = {
    "overhead_work": "direct_work",
    "low_work": "direct_work",
    "tool_work": "direct_work",
    "pick_up": "material_handling",
    "put_down": "material_handling",
    "carry": "material_handling",
    "walk": "travel",
    "climb": "travel",
    "idle": "waiting",
}
Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)


class Shift(Settings):
    """Working hours by the site's clock. One that ends before it starts runs through midnight."""

    start: datetime.time
    end: datetime.time
    days: tuple[Day, ...] = Field(default=DAYS, min_length=1)
    """The days on which it starts."""

    @field_validator("start", "end", mode="before")
    @classmethod
    def _is_a_clock_time(cls, written: object) -> object:
        if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d(:00)?|24:00", str(written)):
            raise ValueError('write a time of day in quotes, such as "07:00"')
        hour, minute, *_ = map(int, str(written).split(":"))
        return datetime.time(hour % 24, minute)


class Site(BaseSettings):
    model_config = SettingsConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        env_prefix="WORKFACE_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
    )

    name: str | None = Field(default=None, max_length=100)
    """Heads the site's reports."""
    time_zone: ZoneInfo = ZoneInfo("UTC")
    crew_size: int | None = Field(default=None, ge=1, le=10_000)
    shifts: tuple[Shift, ...] = ()
    model: Path | None = None
    max_delay_s: float = Field(default=2.0, ge=1, le=60)
    """How long after its end a segment may stay provisional. Longer is slightly more accurate."""
    categories: dict[str, Category] = {}
    """Adds to or overrides `DEFAULT_CATEGORIES`."""
    zone_categories: dict[str, dict[str, Category]] = {}
    cameras: tuple[CameraSettings, ...] = Field(default=(), max_length=16)
    goals: WrittenGoals = ()
    alerts: tuple[AlertRule, ...] = Field(default=(), max_length=100)
    pose: PoseSettings = Field(default_factory=PoseSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
    store: StoreSettings = Field(default_factory=StoreSettings)
    log: LogSettings = LogSettings()
    fleet: FleetSettings = Field(default_factory=FleetSettings)
    mqtt: MqttSettings = Field(default_factory=MqttSettings)
    webhooks: Webhooks = {}

    _path: Path | None = None

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @field_validator("time_zone", mode="before")
    @classmethod
    def _is_a_time_zone(cls, written: object) -> ZoneInfo:
        try:
            return ZoneInfo(str(written))
        except (KeyError, ValueError, OSError):
            raise ValueError(
                'should be a name from the tz database, such as "Asia/Tokyo"'
            ) from None

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        names = [source_name(camera) for camera in self.cameras]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"cameras: two are called {name!r}; give each its own `name`")
        zones = {zone.name for camera in self.cameras for zone in camera.zones}
        for zone in self.zone_categories.keys() - zones:
            raise ValueError(f"zone_categories.{zone}: no camera has a zone of that name")
        for mapping in (self.categories, *self.zone_categories.values()):
            if mapping.get("unknown", "unclassified") != "unclassified":
                raise ValueError("categories: `unknown` is always unclassified; remove that line")
        stations = {station.name for camera in self.cameras for station in camera.stations}
        check_names(self.goals, zones=zones, stations=stations)
        # A hub's sources are its boxes', which the file does not list.
        sources = {"source": names} if names else {}
        check_alert_names(self.alerts, zone=zones, station=stations, **sources)
        return self

    @property
    def path(self) -> Path | None:
        """The file that this was read from."""
        return self._path

    @property
    def data_dir(self) -> Path:
        return self.store.data_dir or platformdirs.user_data_path("workface")

    @property
    def has_exclusion_zones(self) -> bool:
        return any(zone.exclude for camera in self.cameras for zone in camera.zones)

    def localize(self, moment: datetime.datetime) -> datetime.datetime:
        """Give the site's time zone to a time that has no offset."""
        return moment if moment.tzinfo else moment.replace(tzinfo=self.time_zone)

    def is_working_time(self, moment: datetime.datetime) -> bool:
        """Tell whether a shift is on. Where none is set, one always is."""
        local = moment.astimezone(self.time_zone)
        now, today, yesterday = local.time(), DAYS[local.weekday()], DAYS[local.weekday() - 1]
        return not self.shifts or any(
            (today in shift.days and shift.start <= now < shift.end)
            if shift.start < shift.end
            else (today in shift.days and shift.start <= now)
            or (yesterday in shift.days and now < shift.end)
            for shift in self.shifts
        )

    def process_alerts_for(self, camera: CameraSettings) -> list[AlertRule]:
        """Return the rules about the work that this camera can judge."""
        names = (None, source_name(camera), source_name(self.camera_behind(camera) or camera))
        return [
            rule
            for rule in self.alerts
            if rule.kind != "silent"
            and rule.source in names
            and rule.zone in (None, *(zone.name for zone in camera.zones if not zone.exclude))
        ]

    def categorize(self, activity: str, zone: str | None = None) -> str:
        in_zone = self.zone_categories.get(zone, {}) if zone else {}
        return (
            in_zone.get(activity)
            or self.categories.get(activity)
            or DEFAULT_CATEGORIES.get(activity)
            # A person may label time with a category alone.
            or (activity if activity in CATEGORIES else "unclassified")
        )

    def cameras_for(self, source: str | None) -> tuple[CameraSettings, ...]:
        """Return the settings of the named source, or else of all the site's cameras."""
        if source is not None:
            return (self.camera_for(source),)
        return self.cameras or (CameraSettings(source="realsense"),)

    def camera_for(self, source: str) -> CameraSettings:
        """The settings for a source named on the command line, which may be a camera's name."""
        for camera in self.cameras:
            if source in (camera.source, camera.name):
                return camera
        given = CameraSettings(source=source)
        if behind := self.camera_behind(given):
            keeps_name = is_live(given) or source_name(given) == source_name(behind)
            return behind.model_copy(
                update={"source": source, "name": source_name(behind) if keeps_name else None}
            )
        if self.has_exclusion_zones:
            raise InputError(
                f"It is unclear which camera's exclusion zones apply to {source_name(given)}. Name "
                f"the file after one of {', '.join(map(source_name, self.cameras))}, or use a site "
                "file with one camera."
            )
        return given

    def camera_behind(self, given: CameraSettings) -> CameraSettings | None:
        """The camera whose zones apply to a source: the one of its name, or else the only one."""
        alike = [camera for camera in self.cameras if source_name(camera) == source_name(given)]
        candidates = alike or self.cameras
        return candidates[0] if len(candidates) == 1 else None
