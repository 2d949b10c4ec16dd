"""The bundled figures of the 15 healthy HRF photographs: each one's values, and none of its pixels."""

import json
from collections.abc import Sequence
from pathlib import Path

from fundusforge.benchmark.realism.records import SCALED_CHECKS, MeasuredPicture

REFERENCE_PATH = Path(__file__).with_name("hrf_healthy.json")
REFERENCE_NAME = "bundled figures of the healthy HRF photographs"
REFERENCE_DATABASE = "HRF"
REFERENCE_CHECKS = tuple(check for check in SCALED_CHECKS if check != "patches")
REFERENCE_FIELD_MM = 15.3  # 3262 px at the 4.7 um a pixel that the size of HRF's discs implies
SIGNIFICANT_DIGITS = 6
_CREDIT = {
    "source": "HRF: Budai, Bock, Maier, Hornegger, Michelson, Int J Biomed Imaging 2013:154860",
    "licence": "CC BY 4.0",
    "command": "python scripts/build_realism_reference.py HRF",
}


def reference_records() -> list[MeasuredPicture]:
    """The bundled records, for REFERENCE_CHECKS at HRF's scale."""
    stored = json.loads(REFERENCE_PATH.read_text("utf-8"))
    names = zip(stored["ids"], stored["people"], stored["fingerprints"], strict=True)
    return [
        MeasuredPicture(
            name, person, {key: own[at] for key, own in stored["values"].items()}, fingerprint=fingerprint
        )
        for at, (name, person, fingerprint) in enumerate(names)
    ]


def reference_text(records: Sequence[MeasuredPicture]) -> str:
    """The content of the bundled file, with one measure to a line."""
    head = {**_CREDIT, "ids": [r.id for r in records], "people": [r.person for r in records]}
    head["fingerprints"] = [record.fingerprint for record in records]
    values = {
        name: [float(f"{record.values[name]:.{SIGNIFICANT_DIGITS}g}") for record in records]
        for name in records[0].values
    }
    head_lines, value_lines = (
        ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in part.items())
        for part in (head, values)
    )
    return f'{{\n{head_lines},\n"values": {{\n{value_lines}\n}}\n}}\n'
