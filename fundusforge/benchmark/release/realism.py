"""The `validate` figures of a release. They compare like with like, on enough eyes, or there are none."""

from collections.abc import Set

from fundusforge.benchmark.realism.result import Validation
from fundusforge.benchmark.realism.validation import CHECKS, MAX_LIMIT, validate
from fundusforge.benchmark.release.contents import ReleaseContents
from fundusforge.benchmark.release.recipe import Release
from fundusforge.datasets.sources import open_dataset
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError

REFERENCE = "hrf"  # the only camera and profile for which real figures are bundled
LEAST_EYES = 10  # on each side; with fewer, a verdict is mostly chance
_NO_CLAIM = "This release makes no claim of realism"


def check_comparison(release: Release) -> None:
    """Raise `InputError` for settings that `validate` would refuse."""
    settings = release.validation
    if unknown := [check for check in settings.checks or () if check not in CHECKS]:
        raise InputError(
            f"validation.checks: there is no check {unknown[0]}; choose from {', '.join(CHECKS)}"
        )
    if settings.limit > MAX_LIMIT:
        raise InputError(f"validation.limit is at most {MAX_LIMIT}, not {settings.limit}")
    if not settings.real and (settings.real_match or "patches" in (settings.checks or ())):
        raise InputError("validation.real_match and the check `patches` need validation.real")
    _real(release)


def validate_release(contents: ReleaseContents, workers: int | None) -> tuple[str, Validation | None]:
    """A sentence on what was compared, and the result; or on why nothing was, and None."""
    release, real = contents.release, _real(contents.release)
    settings = release.validation
    if min(settings.limit, settings.limit if real is None else len(real)) < LEAST_EYES:
        return f"{_NO_CLAIM}: a comparison needs at least {LEAST_EYES} eyes on each side.", None
    kinds = {"healthy"} if real is None else {sample.population for sample in real[: settings.limit]}
    healthy_first = sorted(
        release.public_splits, key=lambda name: release.splits[name].population != "healthy"
    )
    names = [settings.split] if settings.split else healthy_first
    name = next((name for name in names if _is_comparable(release, name, kinds)), None)
    if name is None:
        like = "healthy eyes of the hrf profile and camera" if real is None else "eyes like the real ones"
        which = f"the split {settings.split} does not have" if settings.split else "no public split has"
        return f"{_NO_CLAIM}: {which} {LEAST_EYES} or more {like} to compare with real photographs.", None
    try:
        validation = validate(
            contents.labelled[name],
            release.located(settings.real) if settings.real else None,
            real_match=settings.real_match,
            checks=settings.checks,
            limit=settings.limit,
            workers=workers,
        )
    except InputError as error:
        if "validation" in release.model_fields_set:
            raise
        return f"{_NO_CLAIM}: {error}.", None
    against = f"{validation.real.name} ({len(validation.real.records)} eyes)"
    return (
        f"{len(validation.phantoms.records)} eyes of the split {name} were compared with {against}.",
        validation,
    )


def _real(release: Release) -> Dataset | None:
    settings = release.validation
    return open_dataset(release.located(settings.real), settings.real_match) if settings.real else None


def _is_comparable(release: Release, name: str, real_kinds: Set[str | None]) -> bool:
    """Whether a split has enough eyes, of the real eyes' kind as far as that is known."""
    split = release.splits[name]
    if release.validation.real is None:
        usual = {split.camera, split.profile or release.profile} <= {None, REFERENCE} and not split.overrides
        return split.n >= LEAST_EYES and usual and split.population == "healthy"
    diagnoses = {str(part.name).partition("-")[0] for part in release.phantoms(name).components}
    return split.n >= LEAST_EYES and (None in real_kinds or diagnoses == real_kinds)
