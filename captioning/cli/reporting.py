"""How commands end: with their output, or with one line that says what to mend."""

import io
import json
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer

from captioning.core.errors import InputError
from captioning.core.events import InputNotice
from captioning.core.storage import replacing

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Device = Annotated[str, typer.Option(help="Where the model runs: cpu, cuda or mps.")]
Encoding = Annotated[
    str | None, typer.Option(help="Of the text files that are not in UTF-8, such as cp1251 or gbk. [default: guessed]")
]
Column = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ROLE=NAME",
        help="Which column of a table is the image, before, after, caption, split or id, as in caption=output; "
        "or which of a predictions file is the prediction or the prediction-id. "
        "Repeatable. [default: told by their names]",
    ),
]
Unseen = Annotated[bool, typer.Option("--unseen", help="Leave out the cases that a model was trained on.")]


def named_columns(assignments: Sequence[str] | None) -> dict[str, list[str]]:
    """From the values of --column."""
    columns: dict[str, list[str]] = {}
    for assignment in assignments or ():
        role, equals, name = assignment.partition("=")
        if not equals:
            raise InputError(f"--column takes a role and a column's name, as in caption=output, not {assignment!r}.")
        columns.setdefault(role.strip().lower(), []).append(name.strip())
    return columns


class _CommandLine(typer.Typer):
    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        # Windows gives a file or a pipe its local code page, which lacks "→" and most scripts.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
        return super().__call__(*arguments, **settings)


def command_line(description: str, commands: Sequence[Callable[..., Any]]) -> typer.Typer:
    cli = _CommandLine(
        help=description,
        add_completion=False,
        context_settings={"help_option_names": ["--help", "-h"]},
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for command in commands:
        cli.command()(command)
    return cli


@contextmanager
def reported() -> Iterator[None]:
    """Also a decorator. Bad input and file-system trouble end with status 1 and no traceback."""
    warnings.filterwarnings("ignore", module=r"PIL\.")  # about a picture's size or metadata, which we judge ourselves
    try:
        with _notices_as_notes():
            yield
    except BrokenPipeError:
        raise
    except (InputError, OSError) as error:
        complain(error)
        raise typer.Exit(1) from None
    except MemoryError:
        complain(InputError("There is not enough free memory. Close other programs, or work on fewer pictures."))
        raise typer.Exit(1) from None


@contextmanager
def _notices_as_notes() -> Iterator[None]:
    show_warning = warnings.showwarning
    note_once = cache(note)  # one file may be read several times

    def show(message: Warning | str, category: type[Warning], *origin: Any) -> None:
        if category is InputNotice:
            note_once(str(message))
        else:
            show_warning(message, category, *origin)

    with warnings.catch_warnings():
        warnings.simplefilter("always", InputNotice)
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def complain(error: Exception) -> None:
    where = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else error
    typer.echo(f"Error: {printable(where)}", err=True)


def printable(text: object) -> str:
    """A file name or a caption must not steer the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "�" for letter in str(text))


def say(text: object) -> None:
    typer.echo(printable(text))


def note(text: object) -> None:
    typer.echo(printable(f"Note: {text}"), err=True)


def say_json(content: object) -> None:
    typer.echo(json.dumps(content))


def write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    typer.echo(f"Wrote {printable(path)}", err=True)
