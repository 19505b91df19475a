"""`python -m benchmarks [NAME...]` prints a Markdown table. Run it on an otherwise idle machine."""

import sys
from importlib import import_module

# Each is imported only when it is asked for, so that a GPU machine needs no Gradio.
BENCHMARKS = (
    "models",
    "vision-language",
    "looking",
    "reward",
    "reading",
    "workbench",
    "serving",
    "soak",
    "stages",
    "training",
)

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"Unknown: {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
print("| Measure | Result | Target |\n| --- | --- | --- |")
for name in dict.fromkeys(sys.argv[1:] or BENCHMARKS):  # once each: a second time would find its features remembered
    for row in import_module(f"benchmarks.{name.replace('-', '_')}").measure():
        print(f"| {' | '.join(row)} |", flush=True)
