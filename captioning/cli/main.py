"""Gathers the commands."""

from captioning.cli import explain, findings, judge, runs, score, serve, which_map
from captioning.cli.reporting import command_line

cli = command_line(
    "See why a captioning model said what it said.",
    [
        serve.app,
        explain.change,
        explain.describe,
        judge.judge,
        score.score,
        score.evaluate,
        which_map.which_map,
        runs.analyze,
        runs.errors,
        findings.findings,
        findings.table,
        runs.note,
        judge.audit_judge,
    ],
)
