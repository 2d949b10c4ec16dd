"""`learn`: the generator's fit, with the detector's networks supplying the labels that are missing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fundusforge.datasets.formats.archives import is_archive
from fundusforge.datasets.formats.outputs import new_file, refuse_existing
from fundusforge.datasets.formats.pictures import write_png
from fundusforge.datasets.galleries import gallery
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset, Subset
from fundusforge.detector.analysis import analyse
from fundusforge.errors import InputError
from fundusforge.generator.learning.fitting import ENOUGH_PHOTOGRAPHS, fit_profile, measure_all
from fundusforge.generator.learning.retina.tiles import MAX_CLUSTERS
from fundusforge.generator.learning.survey import survey
from fundusforge.generator.loading import load_profile
from fundusforge.generator.phantoms import phantoms
from fundusforge.generator.profile import Profile

_SHEET_EYES, _SHEET_PX = 4, 560


def learn(
    real: Source,
    output: str | Path | None = None,
    *,
    match: str | Sequence[str] | None = None,
    disc_match: str | Sequence[str] | None = None,
    um_per_px: float | None = None,
    tissue: Mapping[str, Any] | None = None,
    clusters: int | Literal["aic"] = 4,
    statistics_only: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
) -> Profile:
    """Fit a twin of one camera and its patients to their photographs. Labels are optional.

    Parameters
    ----------
    real
        Photographs: files, a folder, a database or a dataset. With vessel masks, the observer is fitted.
    output
        The file to save the profile in. A sheet of real and synthetic eyes is written beside it.
    match, disc_match
        Globs on IDs: the photographs that everything but the discs comes from (default: all), and those
        that the discs come from (default: the same).
    um_per_px
        The scale, if it is known. By default the median eye is taken to have the usual size.
    tissue
        Tissue numbers to change, by their dotted names.
    clusters
        The number of colour clusters, or ``"aic"`` to choose it, up to 16.
    statistics_only
        Keep no real tile and no single eye's colour map, as in the bundled profiles.
    overwrite
        Replace an earlier profile and its sheet.
    workers
        The number of processes. The default is all cores.

    Returns
    -------
    Profile
        Its ``notes`` say which photographs were left out, and whether they were too few.

    Examples
    --------
    >>> eyes = fundusforge.phantoms(2, seed=1, profile="drive")
    >>> twin = fundusforge.learn(eyes, workers=1)
    >>> twin.camera["camera.width_px"], twin.real_tiles
    (565.0, True)
    """
    if clusters != "aic" and clusters not in range(1, MAX_CLUSTERS + 1):
        raise InputError(f"clusters must be from 1 to {MAX_CLUSTERS}, or aic; got {clusters}")
    load_profile().with_tissue(tissue or {})
    whole = open_dataset(real)
    if output is not None:
        refuse_existing(Path(output), overwrite, ours=is_archive("profile"), inputs=[real, whole])
        refuse_existing(
            sheet_path(output), overwrite, ours=lambda _: Path(output).exists(), inputs=[real, whole]
        )
    eye_ids, disc_ids = (set(open_dataset(whole, globs).ids) for globs in (match, disc_match or match))
    used = [index for index, name in enumerate(whole.ids) if name in eye_ids or name in disc_ids]
    database = str(whole.description.get("layout", "the user's photographs"))
    try:
        surveyed, notes = survey(whole, used, analyse, workers)
        if not eye_ids & {each.labelled.id for each in surveyed}:
            raise InputError("no photograph can be learned from. " + " ".join(notes))
        measured = measure_all(surveyed, eye_ids, disc_ids, um_per_px, workers)
        count = None if clusters == "aic" else int(clusters)
        profile = fit_profile(measured, database, count, statistics_only, tissue or {}, workers)
    except InputError as error:
        raise InputError(f"{real}: {error}" if isinstance(real, str | Path) else str(error)) from None
    notes += measured.notes
    if len(measured.eyes) < ENOUGH_PHOTOGRAPHS:
        notes.append(
            f"The photographs are too few: {len(measured.eyes)} cannot show how eyes and pictures vary, so "
            f"the phantoms will be too much alike. Use {ENOUGH_PHOTOGRAPHS} at least, and 20 if you can."
        )
    profile = replace(profile, notes=tuple(notes))
    if output is not None:
        profile.save(output, overwrite=overwrite)
        shown = [whole.ids.index(each.labelled.id) for each in measured.photographs]
        _write_sheet(Subset(whole, shown[:: max(len(shown) // _SHEET_EYES, 1)]), output, overwrite)
    return profile


def sheet_path(profile: str | Path) -> Path:
    """Where the sheet of a profile lies."""
    return Path(f"{profile}.png")


def _write_sheet(real: Dataset, profile: str | Path, overwrite: bool) -> None:
    """Real eyes above, and as many of their twin's below."""
    count = min(len(real), _SHEET_EYES)
    sides = real, phantoms(count, seed=0, profile=Path(profile).absolute())
    rows = [
        gallery(side, count=count, view="photographs", columns=count, width_px=_SHEET_PX) for side in sides
    ]
    with new_file(sheet_path(profile), overwrite=overwrite) as path:
        write_png(path, np.vstack(rows))
