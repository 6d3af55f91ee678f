import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oculax.channel import StrPath
from oculax.errors import Refusal

SEXES = {"F": "SEX_FEMALE", "FEMALE": "SEX_FEMALE", "M": "SEX_MALE", "MALE": "SEX_MALE"}
EYES = {"OD": "EYE_OD", "R": "EYE_OD", "RIGHT": "EYE_OD"}
EYES |= {"OS": "EYE_OS", "L": "EYE_OS", "LEFT": "EYE_OS"}
# The server's limit. Far above it, gRPC would end a whole stream for one photo.
MAX_BYTES = 64 * 2**20
Bytes = bytes | bytearray | memoryview


def given(value: object) -> Any:
    """None for what a DataFrame holds in an empty cell."""
    return None if str(value).strip() in ("", "nan", "<NA>") else value


@dataclass(frozen=True)
class Photo:
    """A file's path or its bytes, and whose eye it shows. A DICOM file's tags fill the gaps."""

    source: StrPath | Bytes
    age_years: float | None = None
    sex: str | None = None
    eye: str | None = None
    id: Any = None

    def __repr__(self) -> str:
        return f"Photo({self.name!r})"

    @property
    def name(self) -> Any:
        """Its id, or else its path. Neither is sent."""
        if self.id is not None:
            return self.id
        return os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else ""

    def fields(self) -> dict[str, Any]:
        """Of a request."""
        return {
            "age_years": self._age(),
            "sex": self._constant("sex", self.sex, SEXES),
            "eye": self._constant("eye", self.eye, EYES),
            "photo": self._read(),
        }

    def _read(self) -> bytes:
        if isinstance(self.source, Bytes):
            content = bytes(self.source)
        elif isinstance(self.source, str | os.PathLike):
            with Path(self.source).expanduser().open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        else:
            problem = f"A photo is a path or a file's bytes, not {type(self.source).__name__}."
            raise Refusal("INVALID_INPUT", problem, self.name)
        if len(content) > MAX_BYTES:
            raise Refusal("TOO_LARGE", "The file is over the limit of 64 MiB.", self.name)
        return content

    def _age(self) -> float | None:
        try:
            age = given(self.age_years)
            return None if age is None else float(age)
        except (TypeError, ValueError):
            raise Refusal("INVALID_INPUT", "age_years must be a number.", self.name) from None

    def _constant(self, field: str, value: str | None, constants: dict[str, str]) -> str | None:
        if given(value) is None:
            return None
        if constant := constants.get(str(value).strip().upper()):
            return constant
        problem = f"{field} must be one of {', '.join(constants)}, but is {value!r}."
        raise Refusal("INVALID_INPUT", problem, self.name)


Source = Photo | StrPath | Bytes


def completed(source: Source, age_years: float | None, sex: str | None, eye: str | None) -> Photo:
    """A Photo's own values come first."""
    photo = source if isinstance(source, Photo) else Photo(source)
    others: dict[str, Any] = {"age_years": age_years, "sex": sex, "eye": eye}
    return replace(photo, **{k: v for k, v in others.items() if getattr(photo, k) is None})


def files_in(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:  # Links can lead in a circle.
            yield from files_in(path, seen)


def expanded(sources: Source | Iterable[Source]) -> Iterator[Source]:
    """A folder stands for all files below it that are not hidden, in order of their paths."""
    for source in [sources] if isinstance(sources, Photo | str | os.PathLike | Bytes) else sources:
        if isinstance(source, str | os.PathLike) and (folder := Path(source).expanduser()).is_dir():
            yield from files_in(folder, set())
        else:
            yield source
