"""Reads ELAN's `.eaf` files. The media's time origin is added to each time."""

from bisect import bisect_right
from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree import ElementTree

from service.domain.label_formats.annotation import WORKER_NAME, Annotation
from service.domain.tables import name_key


def read_elan(document: ElementTree.Element, own_name: str) -> Iterator[Annotation]:
    """Activities are on the tiers named for them or for a worker, or else on all top tiers."""
    if document.tag != "ANNOTATION_DOCUMENT":
        raise ValueError("it is XML, but not an ELAN file (.eaf).")
    media = [each.attrib for each in document.iterfind("HEADER/MEDIA_DESCRIPTOR")]
    video = min(media, key=lambda each: "audio" in each.get("MIME_TYPE", ""), default={})
    name, origin_ms = unquote(video.get("MEDIA_URL", own_name)), int(video.get("TIME_ORIGIN", 0))
    slots = {x.get("TIME_SLOT_ID"): x.get("TIME_VALUE") for x in document.iter("TIME_SLOT")}
    by_id = {x.get("ANNOTATION_ID"): x for x in document.iterfind("TIER/ANNOTATION/*")}

    def spans(tier: ElementTree.Element) -> Iterator[tuple[float, float, str]]:
        for annotation in tier.iterfind("ANNOTATION/*"):
            if text := annotation.findtext("ANNOTATION_VALUE", "").strip():
                for _ in range(20):  # a dependent tier's annotation has its parent's times
                    annotation = by_id.get(annotation.get("ANNOTATION_REF", ""), annotation)
                start, end = (slots[annotation.attrib[f"TIME_SLOT_REF{n}"]] for n in (1, 2))
                if start is None or end is None:
                    raise ValueError(f"the annotation {text!r} has no times. Align it in ELAN.")
                yield (int(start) + origin_ms) / 1000, (int(end) + origin_ms) / 1000, text

    tiers = {tier.attrib["TIER_ID"]: tier for tier in document.iterfind("TIER")}
    goal_tiers = [tiers.pop(x) for x in list(tiers) if "goal" in name_key(x)]
    named = [x for x in tiers if "activit" in name_key(x) or WORKER_NAME.fullmatch(x)]
    for title in named or [x for x, tier in tiers.items() if not tier.get("PARENT_REF")]:
        person = tiers[title].get("PARTICIPANT", "")
        who = title if WORKER_NAME.fullmatch(title) else person
        goals = [sorted(spans(x)) for x in goal_tiers if x.get("PARTICIPANT", "") == person]
        for start_s, end_s, activity in spans(tiers[title]):
            goal = next(filter(None, (_text_at(x, (start_s + end_s) / 2) for x in goals)), "")
            yield Annotation(name, start_s, end_s, activity, who, goal)


def _text_at(tier: list[tuple[float, float, str]], t: float) -> str:
    """Look in one tier's sorted annotations, which never overlap."""
    begun = bisect_right(tier, t, key=lambda span: span[0])
    return tier[begun - 1][2] if begun and t < tier[begun - 1][1] else ""
