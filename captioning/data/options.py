"""What a user says about their files, where the files cannot say it themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from captioning.core.errors import InputError
from captioning.data.columns import ROLES, NamedColumns

ColumnNames = Mapping[str, str | Sequence[str]]  # as in {"caption": "output"}; "" says that no column has the role


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None  # of the text files that are not in UTF-8
    columns: NamedColumns = field(default_factory=dict)


NO_OPTIONS = ReadOptions()


def read_options(encoding: str | None = None, columns: ColumnNames | None = None) -> ReadOptions:
    """Checks what a user gave."""
    try:
        "a".encode(encoding or "ascii")
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r} is not an encoding. Examples: cp1251, gbk, shift_jis, latin-1.") from None
    if not isinstance(columns, Mapping | None):
        raise InputError('columns gives each role its column, as in {"caption": "output"}.')
    named = {}
    for role, names in (columns or {}).items():
        if role not in ROLES:
            raise InputError(f"{role!r} is not a column's role. Use one of: {', '.join(ROLES)}.")
        named[role] = tuple(filter(None, [names] if isinstance(names, str) else names))
    return ReadOptions(encoding, named)
