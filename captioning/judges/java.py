"""METEOR and SPICE, which pycocoevalcap ships as Java programs. Each runs in a child process with a time limit."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import pycocoevalcap

_FIRST_JAVA_WITHOUT_SPICE = 15  # it dropped the JavaScript engine with which SPICE writes its results


class Unavailable(Exception):
    """A metric could not be computed. It is then named as skipped, never printed as 0."""


def _java() -> str:
    if java := shutil.which("java"):
        return java
    raise Unavailable("it needs Java, and there is no `java` on the PATH")


def _java_version() -> int:
    """Java 8 calls itself 1.8, which is old enough either way. 0 if it does not say."""
    said = subprocess.run([_java(), "-version"], capture_output=True, text=True, errors="replace").stderr
    found = re.search(r'version "(\d+)', said)
    return int(found[1]) if found else 0


def _environment() -> dict[str, str]:
    # Java would otherwise print 0,195 where the locale says so, and fail to read its own numbers back.
    english = "-Duser.language=en -Duser.country=US -Dfile.encoding=UTF-8"
    return {**os.environ, "_JAVA_OPTIONS": f"{os.environ.get('_JAVA_OPTIONS', '')} {english}".strip()}


def meteor(
    predictions: Sequence[str], references: Sequence[Sequence[str]], groups: Sequence[Sequence[int]], seconds: float
) -> list[float]:
    """The score of each group of positions. Captions must be tokenized, so that none holds a line break."""
    jar = Path(next(iter(pycocoevalcap.__path__)), "meteor", "meteor-1.5.jar")
    command = [_java(), "-Xmx2G", "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm"]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, encoding="utf-8", env=_environment()
    ) as process:
        timer = threading.Timer(seconds, process.kill)
        timer.start()

        def ask(fields: Sequence[str], lines: int = 1) -> str:
            assert process.stdin and process.stdout
            print(" ||| ".join(fields), file=process.stdin, flush=True)
            return [process.stdout.readline() for _ in range(lines)][-1].strip()

        try:
            counts = [ask(["SCORE", *truths, said]) for said, truths in zip(predictions, references, strict=True)]
            return [float(ask(["EVAL", *(counts[n] for n in group)], len(group) + 1)) for group in groups]
        except (OSError, ValueError):
            raise Unavailable(f"Java failed, or gave no answer within {seconds:.0f} seconds") from None
        finally:
            timer.cancel()
            process.kill()
            process.communicate()  # closes the pipes without the error that a half-written line would raise


_SPICE = """
import contextlib, json, sys
from pycocoevalcap.spice.spice import Spice
references, predictions = json.load(sys.stdin)
with contextlib.redirect_stdout(sys.stderr):
    scores = Spice().compute_score(references, predictions)[1]
print("\\n" + json.dumps(dict(zip(sorted(references), (score["All"]["f"] for score in scores)))))
"""


def spice(predictions: Sequence[str], references: Sequence[Sequence[str]], seconds: float) -> list[float]:
    """Each caption's score. On first use pycocoevalcap downloads Stanford's CoreNLP into its own folder."""
    if (version := _java_version()) >= _FIRST_JAVA_WITHOUT_SPICE:
        raise Unavailable(
            f"it needs Java {_FIRST_JAVA_WITHOUT_SPICE - 1} or older, and the `java` on the PATH is {version}"
        )
    request = json.dumps([dict(enumerate(references)), {n: [said] for n, said in enumerate(predictions)}])
    try:
        command = [sys.executable, "-c", _SPICE]
        done = subprocess.run(
            command, input=request, capture_output=True, text=True, timeout=seconds, env=_environment()
        )
    except subprocess.TimeoutExpired:
        raise Unavailable(f"it gave no answer within {seconds:.0f} seconds") from None
    if done.returncode:
        raise Unavailable(f"it failed: {(done.stderr.strip().splitlines() or ['no message'])[-1]}")
    scores = json.loads(done.stdout.splitlines()[-1])
    return [float(scores[str(n)]) for n in range(len(predictions))]
