"""`python -m benchmarks [NAME...]` prints a Markdown table. Run it on an otherwise idle machine."""

import sys

from benchmarks import models, reward, serving, soak, training, vision_language, workbench

BENCHMARKS = {
    "models": models.measure,
    "vision-language": vision_language.measure,
    "reward": reward.measure,
    "workbench": workbench.measure,
    "serving": serving.measure,
    "soak": soak.measure,
    "training": training.measure,
}

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"Unknown: {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
print("| Measure | Result | Target |\n| --- | --- | --- |")
for name in sys.argv[1:] or BENCHMARKS:
    for row in BENCHMARKS[name]():
        print(f"| {' | '.join(row)} |", flush=True)
