"""The error that commands show as one line, and the checks that raise it."""

from collections.abc import Collection

POSITIVE, SHARE, COSINE, SEED = None, (0, 1), (-1, 1), (0, 2**63 - 1)  # for require_ranges


class InputError(ValueError):
    """Something the user can fix. The message names the file or key, and the cause."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_range(key: str, value: float, low: float, high: float = float("inf")) -> None:
    bounds = f"at least {low}" if high == float("inf") else f"between {low} and {high}"
    require(low <= value <= high and value != float("inf"), f"{key} must be {bounds}, got {value}")


def require_ranges(config: object, prefix: str = "", **bounds: tuple[float, ...] | None) -> None:
    """Each named key of `config` that is set must lie within (low, high), or (low,), or be POSITIVE."""
    for key, span in bounds.items():
        if (value := getattr(config, key)) is not None:
            require_range(prefix + key, value, *span) if span else require_positive(prefix + key, value)


def require_positive(key: str, value: float) -> None:
    require(0 < value < float("inf"), f"{key} must be a number above 0, got {value}")


def require_choice(key: str, value: object, choices: Collection[object]) -> None:
    require(value in choices, f"{key} must be one of {', '.join(map(str, choices))}; got {value!r}")


def first_line(error: BaseException) -> str:
    """A library's error, cut to what fits in our one-line messages."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def explain(error: Exception) -> str:
    """One line that names the file or key."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if hasattr(error, "problem_mark"):  # YAML's, whose later lines hold the place
        return " ".join(str(error).split())
    key = getattr(error, "full_key", None) or getattr(error, "override", None)
    return f"{key}: {first_line(error)}" if key else first_line(error)
