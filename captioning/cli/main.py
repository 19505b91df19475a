"""Gathers the commands."""

from captioning.cli import explain, runs, score, serve, which_map
from captioning.cli.reporting import command_line

cli = command_line(
    "See why a captioning model said what it said.",
    [
        serve.app,
        explain.change,
        explain.describe,
        score.score,
        score.evaluate,
        which_map.which_map,
        runs.analyze,
        runs.errors,
        runs.note,
        score.audit_judge,
    ],
)
