"""Reads the rows of a label file, or of what ELAN, BORIS or Label Studio saved."""

import json
import re
from xml.etree import ElementTree

from capture.errors import InputError
from service.domain.label_formats.annotation import annotation_rows
from service.domain.label_formats.boris import read_boris_export, read_boris_project
from service.domain.label_formats.elan import read_elan
from service.domain.label_formats.label_studio import read_label_studio
from service.domain.tables import MissingColumns, Row, TableFile

REQUIRED_COLUMNS = ("sequence", "start_s", "end_s", "activity")
OPTIONAL_COLUMNS = ("subject", "goal", "object_state", "worker")
# `source`, so that the output of `analyze`, once corrected, is a label file.
_ALIASES = {"source": "sequence", "video": "sequence"}


def label_rows(file: TableFile, fps: float | None = None) -> list[Row]:
    """The format is told by the content. `fps` is the rate at which Label Studio counted frames."""
    try:
        start = file.text.lstrip()[:200]
        if re.match(r"<(\?xml|ANNOTATION_DOCUMENT)", start):
            return annotation_rows(read_elan(ElementTree.fromstring(file.content), file.path.stem))
        if re.match(r"(\[\s*)?\{\s*\"", start):
            found = json.loads(file.text)
            is_boris = isinstance(found, dict) and "observations" in found
            return annotation_rows(
                read_boris_project(found) if is_boris else read_label_studio(found, fps)
            )
        try:
            return file.rows(REQUIRED_COLUMNS, OPTIONAL_COLUMNS, _ALIASES)
        except MissingColumns:
            if (exported := read_boris_export(file)) is None:
                raise
            return annotation_rows(exported)
    except ValueError as error:
        raise InputError(f"{file.path}: {error}") from None
    except (LookupError, TypeError, AttributeError, SyntaxError, RecursionError) as error:
        raise InputError(
            f"{file.path} is not a whole ELAN file, BORIS project or Label Studio export "
            f"({type(error).__name__}: {error}). Save it again."
        ) from None
