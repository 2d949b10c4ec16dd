"""A release's recipe: the one TOML file that says what a published database holds."""

import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from fundusforge.datasets.formats.documents import read_checked_toml
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.errors import InputError
from fundusforge.generator.loading import BUNDLED as BUNDLED_PROFILES
from fundusforge.generator.phantoms import Phantoms, phantoms

BUNDLED = Path(__file__).parent / "recipes"

Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")]  # safe in file names and web addresses
Text = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(ge=1, strict=True)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Author(_Table):
    """A person as "Family, Given", or an organisation."""

    name: Text
    affiliation: Text | None = None
    orcid: Annotated[str, Field(pattern=r"^\d{4}-\d{4}-\d{4}-\d{3}[\dX]$")] | None = None


class Split(_Table):
    """Phantoms of one population, through one camera. A ``hidden`` split is published without its truth."""

    n: Count
    population: Text = "healthy"
    profile: Text | None = None
    camera: Text | None = None  # by default the profile's own
    exact: bool = True  # whether a mixture has exactly its proportions
    overrides: dict[str, Any] = Field({}, alias="set")
    seed: Text | None = None
    hidden: bool = False


class Comparison(_Table):
    """What `validate` compares for the datasheet. Without ``real``, the bundled healthy HRF figures serve."""

    split: Name | None = None
    real: Text | None = None
    real_match: Text | list[Text] | None = None
    checks: list[Text] | None = None
    limit: Count = 15  # as many as the healthy HRF photographs


class Release(_Table):
    """A whole recipe. Its paths are relative to the recipe's folder."""

    name: Name
    title: Text | None = None
    version: Text = "1.0.0"
    description: Text = "Synthetic retinal photographs with exact ground truth."
    licence: Text = Field(validation_alias=AliasChoices("licence", "license"))
    authors: list[Author] = Field(min_length=1)
    url: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    date: datetime.date | None = None
    seed: Text | None = None
    profile: Text | None = None
    samples_per_file: Count = 250  # 3 GB of `hrf` phantoms, well under the archives' limits for one file
    archives: list[Literal["huggingface", "zenodo"]] = ["huggingface", "zenodo"]
    splits: dict[Name, Split] = Field(min_length=1)
    validation: Comparison = Comparison()
    _folder: Path = PrivateAttr(Path())

    @field_validator("authors", mode="before")
    @classmethod
    def _named(cls, authors: Any) -> Any:
        if not isinstance(authors, list):
            return authors
        return [{"name": author} if isinstance(author, str) else author for author in authors]

    @field_validator("licence")
    @classmethod
    def _spdx(cls, licence: str) -> str:
        try:
            canonical = canonicalize_license_expression(licence.replace(" ", "-"))
        except InvalidLicenseExpression as error:
            raise ValueError(f"{licence!r} is not an SPDX identifier, such as CC-BY-4.0") from error
        return str(canonical)

    @model_validator(mode="after")
    def _known_split(self) -> Self:
        if self.validation.split and self.validation.split not in self.splits:
            raise ValueError(f"validation.split is {self.validation.split}, but there is no such split")
        names = ["all", *map(hub_name, self.splits)]  # The Hub keeps "all" for itself.
        if "huggingface" in self.archives and len(set(names)) < len(names):
            raise ValueError(
                "for Hugging Face, no split may be named all, and no two may differ only in - and _"
            )
        return self

    @property
    def heading(self) -> str:
        """The title, or else the name."""
        return self.title or self.name

    @property
    def public_splits(self) -> list[str]:
        """The splits that are published with their truth."""
        return [name for name, split in self.splits.items() if not split.hidden]

    def located(self, path: str) -> Path:
        """Where a path of the recipe leads."""
        return self._folder / path

    def phantoms(self, name: str, seed: str | None = None) -> Phantoms:
        """A split's phantoms. A public split's seed follows from the release's; a hidden one's is drawn."""
        split = self.splits[name]
        derived = None if split.hidden else f"{self.seed or self.name}/{name}"
        profile = split.profile or self.profile
        try:
            return phantoms(
                split.n,
                seed=seed or split.seed or derived,
                population=self._name_or_file(split.population),
                camera=split.camera and self._name_or_file(split.camera),
                overrides=split.overrides,
                profile=profile if profile in (None, *BUNDLED_PROFILES) else self.located(str(profile)),
                exact=split.exact,
            )
        except InputError as error:
            raise InputError(f"Split {name}: {error}") from error

    def _name_or_file(self, name: str) -> str | Path:
        return self.located(name) if name.lower().endswith(".toml") else name


def hub_name(split: str) -> str:
    """A split's name on Hugging Face, which allows no hyphen in one."""
    return split.replace("-", "_")


def bundled_recipes() -> list[str]:
    """The names that `publish` takes in place of a file."""
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def read_recipe(recipe: StrPath) -> Release:
    """A recipe from its file or bundled name."""
    path = BUNDLED / f"{recipe}.toml" if str(recipe) in bundled_recipes() else Path(recipe)
    if not path.is_file():
        raise InputError(f"{recipe} is neither a file nor one of {', '.join(bundled_recipes())}")
    release = read_checked_toml(path, Release)
    release._folder = path.parent
    return release
