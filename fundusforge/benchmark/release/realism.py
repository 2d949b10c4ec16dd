"""The `validate` figures of a release."""

from fundusforge.benchmark.realism.result import Validation
from fundusforge.benchmark.realism.validation import validate
from fundusforge.benchmark.release.contents import Contents
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError

REFERENCE_CAMERA = "hrf"  # the only one for which real figures are bundled


def validate_release(contents: Contents, workers: int | None) -> tuple[str, Validation | None]:
    """A sentence on what was compared, and the result; or on why nothing could be, and None."""
    release = contents.release
    settings, name = release.validation, release.validated_split
    dataset: Dataset = contents.labelled[name]
    subject = f"the split {name}"
    if settings.real is None and release.splits[name].camera != REFERENCE_CAMERA:
        dataset = release.phantoms(name, str(dataset.description["seed"]), REFERENCE_CAMERA)
        subject += f", drawn again through the {REFERENCE_CAMERA} camera,"
    try:
        validation = validate(
            dataset,
            release.located(settings.real) if settings.real else None,
            real_match=settings.real_match,
            checks=settings.checks,
            limit=settings.limit,
            workers=workers,
        )
    except InputError as error:
        if "validation" in release.model_fields_set:
            raise
        return f"Realism was not measured: {error}.", None
    real = f"{validation.real.name} ({len(validation.real.records)} eyes)"
    return f"{len(validation.phantoms.records)} eyes of {subject} were compared with {real}.", validation
