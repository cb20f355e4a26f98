"""What a fit has to tell its user besides the numbers."""

import inspect
import warnings
from collections.abc import Iterable
from pathlib import Path
from traceback import walk_stack

_PACKAGE = str(Path(__file__).parents[1])


class FitWarning(UserWarning):
    """A fit failed, or its result needs care."""


def warn(notes: Iterable[str]) -> None:
    """Issue each note as a warning that points at the user's own line."""
    for note in notes:
        files = (frame.f_code.co_filename for frame, _ in walk_stack(inspect.currentframe()))
        depth = next((k for k, file in enumerate(files) if not file.startswith(_PACKAGE)), 0)
        warnings.warn(note, FitWarning, stacklevel=depth + 1)


def listing(items: Iterable[object], limit: int = 8) -> str:
    """The items as in "a, b and c"."""
    words = [str(item) for item in items]
    if len(words) > limit:
        words[limit:] = [f"{len(words) - limit} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def unannounced() -> warnings.catch_warnings:
    """A context without `FitWarning`s, for callers that show a fit's notes themselves."""
    return warnings.catch_warnings(action="ignore", category=FitWarning)
