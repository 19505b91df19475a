"""Draws the printed models' learning curves from their checkpoints' records: `python -m scripts.draw_curves`."""

from pathlib import Path

from matplotlib.figure import Figure

from captioning.core.checkpoints import read_metadata
from captioning.core.shipped import AS_PRINTED

PICTURE = Path(__file__).resolve().parent.parent / "docs" / "images" / "printed-curves.png"
STAGES = {"entropy": "Cross-entropy", "balance": "Balance", "self-critical": "Self-critical", "raf": "RAF"}
MEASURES = {"cross-entropy": "Training loss of a caption", "CIDEr": "Validation CIDEr, decoded greedily"}


def curves() -> Figure:
    figure = Figure(figsize=(8, 2.8 * len(AS_PRINTED)), layout="constrained")
    for name, row in zip(AS_PRINTED, figure.subplots(len(AS_PRINTED), len(MEASURES), squeeze=False), strict=True):
        stages = read_metadata(name).training["stages"]
        for axes, (measure, label) in zip(row, MEASURES.items(), strict=True):
            earlier_steps = 0
            for stage in filter(stages.__contains__, STAGES):
                # A stage that gives the references no weight logs a loss of 0 for them.
                if log := [entry for entry in stages[stage]["log"] if entry[measure]]:
                    steps = [earlier_steps + entry["step"] for entry in log]
                    axes.plot(steps, [entry[measure] for entry in log], marker=".", label=STAGES[stage])
                earlier_steps += stages[stage]["steps"]
            axes.set(xlabel="Step", title=f"{name}: {label}")
            axes.title.set_fontsize("medium")
            axes.spines[["top", "right"]].set_visible(False)
        row[-1].legend(frameon=False)
    return figure


if __name__ == "__main__":
    curves().savefig(PICTURE, dpi=110)
