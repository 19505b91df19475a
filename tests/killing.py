"""Runs a command in a process of its own, which can be killed between any two of its SQL statements."""

import itertools
import multiprocessing
import os
import signal
import sqlite3

from tests.commands import run_command

KILLED = -signal.SIGKILL
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["tests.killing", "captioning.runs.analyze"])  # so that a command starts at once


def start(*arguments, killed_at=None):
    """`killed_at` counts statements, from 0."""
    process = _processes.Process(target=_run, args=[arguments, killed_at, dict(os.environ)])
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


def _run(arguments, killed_at, environment):
    os.environ.update(environment)
    statements, connect = itertools.count(), sqlite3.connect

    def before_a_statement(_):
        if next(statements) == killed_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA cache_size = 1")  # so that half of a transaction is in the file already
        db.set_trace_callback(before_a_statement)
        return db

    sqlite3.connect = watched
    result = run_command(*arguments)
    if result.exit_code:
        raise SystemExit(result.stderr)
