"""Gathers the commands."""

from captioning.cli import explain, judge, score, serve, workbench
from captioning.cli.reporting import command_line

cli = command_line(
    "See why a captioning model said what it said.",
    [
        serve.app,
        explain.change,
        explain.describe,
        score.score,
        score.evaluate,
        workbench.analyze,
        workbench.errors,
        judge.audit_judge,
    ],
)
