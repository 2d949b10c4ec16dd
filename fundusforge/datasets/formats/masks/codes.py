"""What the values, colours or channels of a mask mean, and how a user declares that."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from fundusforge.datasets.arguments import listed
from fundusforge.datasets.diagnoses import LESION_KINDS
from fundusforge.datasets.formats.tables import column_name
from fundusforge.datasets.types import LAYERS
from fundusforge.errors import InputError
from fundusforge.geometry.graph import ARTERY, CROSSING, VEIN

Declarations = str | Iterable[str] | None

BACKGROUND, IGNORE = "background", "ignore"
VESSEL_LABELS = {"artery": ARTERY, "vein": VEIN, "crossing": CROSSING}
COLOURED = 1 << 24  # added to a colour's 24 bits, which keeps it apart from every grey
IDRID_LESIONS = {"ma": "microaneurysm", "he": "haemorrhage", "ex": "hard_exudate", "se": "soft_exudate"}

# The classes that make up a layer. Any other layer is the one class of its own name.
_MEMBERS = {
    "vessels": ("vessels", *VESSEL_LABELS),
    "second_observer": ("vessels", *VESSEL_LABELS),
    "artery_vein": tuple(VESSEL_LABELS),
    "disc": ("disc", "cup"),
}
_CLASSES = (
    *(BACKGROUND, IGNORE),
    *dict.fromkeys(
        each for name, kind in LAYERS.items() if kind != "share" for each in _MEMBERS.get(name, [name])
    ),
    *LESION_KINDS,
)
_OTHER_NAMES = {
    **IDRID_LESIONS,
    **{"vessel": "vessels", "arterie": "artery", "rim": "disc", "disk": "disc", "ignored": IGNORE},
    **{"cotton_wool_spot": "soft_exudate", "exudate": "hard_exudate"},
}
_KEY = re.compile(r"(?P<low>-?\d+)(\.\.(?P<high>-?\d+))?|#(?P<colour>[0-9a-f]{6})|channel(?P<channel>\d+)")


@dataclass(frozen=True)
class MaskCode:
    """The class of each range of values, as (lowest, highest, class), or of each channel, as (index, class).

    Zero and black are background unless they are listed.
    """

    ranges: tuple[tuple[int, int, str], ...] = ()
    channels: tuple[tuple[int, str], ...] = ()

    @property
    def classes(self) -> set[str]:
        """The structures that it names."""
        return {name for *_, name in self.ranges}.union(dict(self.channels).values()) - {BACKGROUND, IGNORE}

    def meaning(self, value: float) -> str | None:
        """A value's class, or None if it has none."""
        listed = (name for low, high, name in self.ranges if low <= value <= high)
        return next(listed, BACKGROUND if value in (0, COLOURED) else None)

    def covers(self, part: str) -> bool:
        """Whether it names a class of that layer."""
        return not self.classes.isdisjoint(members(part))


@dataclass(frozen=True)
class Codes:
    """All that is known of some masks before they are read.

    Attributes
    ----------
    truth : whether they are true masks, and so no probabilities
    declared : the user's codes
    usual : the code of other masks in their folder, which tells what a mask that lacks a class means
    graded : whether they are probabilities, however few or faint their values
    """

    truth: bool = False
    declared: tuple[MaskCode, ...] = ()
    usual: MaskCode | None = None
    graded: bool = False

    @property
    def option(self) -> str:
        """The option that declares them."""
        return "--truth-codes" if self.truth else "--codes"

    @property
    def parts(self) -> list[str]:
        """The layers that one mask in the declared codes holds."""
        classes = {name for code in self.declared for name in code.classes}
        classes |= {"vessels", "artery_vein"} if classes & VESSEL_LABELS.keys() else set()
        simple = [name for name in LAYERS if name in classes]
        return simple + [f"lesions/{kind}" for kind in LESION_KINDS if kind in classes]


def members(part: str) -> tuple[str, ...]:
    """The classes that make up a layer."""
    return _MEMBERS.get(part, (part.removeprefix("lesions/"),))


def class_name(text: str) -> str:
    """Our name for a class, which may be given in the plural, in American spelling or by IDRiD's letters."""
    name = column_name(text)
    for form in (name, name.removesuffix("s")):
        form = _OTHER_NAMES.get(form, form.replace("hemorrhage", "haemorrhage"))
        if form in _CLASSES:
            return form
    return name


def parse_codes(texts: Declarations, *, truth: bool = False) -> Codes:
    """Codes from declarations such as ``1=vessels,255=ignore``, or from the word ``probability``."""
    given, option = [text.strip().casefold() for text in listed(texts)], Codes(truth).option
    declared = tuple(_code(text, option) for text in given if text != "probability")
    return Codes(truth, declared, graded="probability" in given)


def _code(text: str, option: str) -> MaskCode:
    ranges: list[tuple[int, int, str]] = []
    channels = []
    for item in text.split(","):
        key, _, name = item.partition("=")
        match, name = _KEY.fullmatch(key.replace(" ", "")), class_name(name)
        if not match or name not in _CLASSES:
            raise InputError(
                f"{option}: cannot read {item!r}. Write VALUE=CLASS, where VALUE is like 2, 1..9, #ff0000 or "
                f"channel0, and CLASS is one of {', '.join(_CLASSES)}"
            )
        if match["channel"]:
            channels.append((int(match["channel"]), name))
            continue
        low = COLOURED + int(match["colour"], 16) if match["colour"] else int(match["low"])
        high = int(match["high"] or low)
        if any(low <= other_high and other_low <= high for other_low, other_high, _ in ranges):
            raise InputError(f"{option}: {key.strip()} is declared twice in {text!r}")
        ranges.append((low, high, name))
    code = MaskCode(tuple(ranges), tuple(channels))
    if ranges and channels:
        raise InputError(f"{option}: {text!r} mixes values with channels")
    if not code.classes:
        raise InputError(f"{option}: {text!r} names no structure; add one, as in 1=vessels,255=ignore")
    return code
