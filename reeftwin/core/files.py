"""Reading settings and results, and writing them so that nothing is lost."""

import hashlib
import itertools
import os
import shutil
import tempfile
import tomllib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar, Self

import pydantic

import reeftwin
from reeftwin.core.errors import ReeftwinError

type PathLike = str | os.PathLike[str]

_RECORDED_LIBRARIES = ("mujoco", "numba", "numpy", "optuna", "scipy", "stable-baselines3", "torch")


class Settings(pydantic.BaseModel):
    """Typed, immutable values, in which a misspelt key or a NaN is an error."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Any, source: str) -> Self:
        """Validate `values`, or raise one line that starts with `source`."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            cause = first["msg"].removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                cause = "unknown key"
            raise ReeftwinError(": ".join(filter(None, (source, place, cause)))) from None

    @classmethod
    def from_toml(cls, path: PathLike) -> Self:
        try:
            values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise ReeftwinError(f"{path}: {error.strerror}") from None
        except ValueError as error:
            raise ReeftwinError(f"{path}: not valid UTF-8 TOML: {error}") from None
        return cls.checked(values, str(path))


class Provenance(Settings):
    """What made a result."""

    command: str
    inputs: dict[str, str] = pydantic.Field(default_factory=dict)
    """The SHA-256 of each input, by its name."""
    seed: int | None = None
    versions: dict[str, str] = pydantic.Field(
        default_factory=lambda: {
            "reeftwin": reeftwin.__version__,
            **{name: metadata.version(name) for name in _RECORDED_LIBRARIES},
        }
    )


class Document(Settings):
    """A JSON file that states its kind and format version."""

    KIND: ClassVar[str]
    VERSION: ClassVar[int] = 1

    format: str = ""
    version: int = 0

    @pydantic.model_validator(mode="before")
    @classmethod
    def _stamp(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {"format": f"reeftwin-{cls.KIND}", "version": cls.VERSION, **values}

    @classmethod
    def read(cls, path: PathLike) -> Self:
        try:
            values = pydantic.TypeAdapter(dict[str, Any]).validate_json(
                Path(path).read_text(encoding="utf-8-sig")
            )
        except OSError as error:
            raise ReeftwinError(f"{path}: not a {cls.KIND}: {error.strerror}") from None
        except ValueError:
            raise ReeftwinError(f"{path}: not a {cls.KIND}: it holds no JSON object") from None
        if values.get("format") != f"reeftwin-{cls.KIND}":
            raise ReeftwinError(f'{path}: not a {cls.KIND}: "format" is not "reeftwin-{cls.KIND}"')
        if values.get("version") != cls.VERSION:
            raise ReeftwinError(
                f"{path}: its format version is {values.get('version')}, and this reeftwin reads "
                f"version {cls.VERSION}; upgrade reeftwin"
            )
        return cls.checked(values, str(path))

    def write(self, path: Path) -> None:
        path.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


def sha256(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_output(path: PathLike, force: bool, marker: str | None = None) -> None:
    """Refuse an output that can't be written, or would destroy something. Call it before long work.

    `marker` names the file that marks a folder as a result of the same kind, such as `run.json`.
    Without one the result is a file. Even `force` replaces only like with like.
    """
    path = Path(path)
    if not path.exists():
        parent = next(folder for folder in path.absolute().parents if folder.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise ReeftwinError(f"{path}: can't be written, as {parent} is not a writable folder")
    elif marker is None and path.is_dir():
        raise ReeftwinError(f"{path}: is a folder; name a file")
    elif marker is not None and path.is_dir() and not any(path.iterdir()):
        return
    elif marker is not None and not (path / marker).is_file():
        raise ReeftwinError(f"{path}: exists and holds no {marker}; choose another name")
    elif not force:
        raise ReeftwinError(f"{path}: exists; choose another name, or replace it with --force")


@contextmanager
def writing(path: PathLike, force: bool, marker: str | None = None) -> Iterator[Path]:
    """Yield a scratch file (a folder, given a `marker`) that becomes `path` once it is whole."""
    check_output(path, force, marker)
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    draft, replaced = scratch / target.name, scratch / f"{target.name}.replaced"
    try:
        if marker is not None:
            draft.mkdir()
        yield draft
        check_output(path, force, marker)
        if target.is_dir():
            target.rename(replaced)
        draft.replace(target)
    finally:
        if replaced.exists() and not target.exists():
            replaced.rename(target)
        shutil.rmtree(scratch)


def unused_path(path: Path, taken: Container[str] = ()) -> Path:
    """`path`, or if that exists or its name is `taken`, the first free of `name-2`, `name-3`..."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    choices = itertools.chain([path], numbered)
    return next(each for each in choices if not (each.exists() or each.name in taken))
