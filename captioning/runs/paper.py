"""For a paper: one table of all of a run's models, and a paragraph that says how its figures were made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from captioning.core.errors import InputError, counted
from captioning.core.shipped import title_of
from captioning.runs import intervals
from captioning.runs.case_pictures import is_rendered
from captioning.runs.columns import Columns, gains_in_rightness
from captioning.runs.intervals import Counts, Estimate
from captioning.runs.notes import Notes
from captioning.runs.schema import ModelEntry
from captioning.runs.slices import Filter, Slices
from captioning.runs.store import Store
from captioning.runs.summary import Summary, of_known
from captioning.runs.typesetting import MEASURES, Estimates, Row, typeset

_LONGEST_NAME = 80


def display_names(models: Sequence[str], names: Mapping[str, str] | None) -> dict[str, str]:
    """For each model: the name that it was given, or else its usual title."""
    if strangers := [name for name in names or () if name not in models]:
        raise InputError(f"The run has no model {strangers[0]!r} to name. Choose from: {', '.join(models)}.")
    titles = {model: " ".join(str((names or {}).get(model, "")).split()) or title_of(model) for model in models}
    if any(len(title) > _LONGEST_NAME for model, title in titles.items() if title != model):
        raise InputError(f"A display name may have {_LONGEST_NAME} characters.")
    if len(set(titles.values())) < len(titles):
        raise InputError("Two models would have the same display name. Give each its own.")
    return titles


@dataclass(frozen=True)
class Paper:
    store: Store
    slices: Slices
    notes: Notes
    titles: Mapping[str, str]  # by the model's name
    baseline: str  # the model from which differences are counted

    def rows_of_models(self) -> list[Row]:
        rows = []
        for model, title in self.titles.items():
            summary: Mapping[str, object] = self._summary(model)
            found = {measure.name: summary.get(measure.key) for measure in MEASURES}
            rows.append(Row(title, len(self._columns(model).n), _known(found)))
        return rows

    def rows_of_differences(self) -> list[Row]:
        rows = []
        for model in (model for model in self.titles if model != self.baseline):
            ours, theirs = self._columns(model), self._columns(self.baseline)
            found = _differences(ours, theirs, had_one_judge=self.slices.had_one_judge(model, self.baseline))
            shared = len(np.intersect1d(ours.n, theirs.n))
            rows.append(Row(self.titles[model], shared, _known(found), less=self.titles[self.baseline]))
        return rows

    def table(self, table_format: str) -> str:
        rows = [*self.rows_of_models(), *self.rows_of_differences()]
        return typeset(rows, self._caption(), self.methods(), table_format)

    def methods(self) -> str:
        summaries = {model: self._summary(model) for model in self.titles}
        return " ".join(
            [*self._of_the_data(summaries), *self._of_the_judge(summaries), *self._of_the_measures(summaries)]
        )

    def _summary(self, model: str) -> Summary:
        return self.slices.summary(Filter(model, notes=self.notes))

    def _columns(self, model: str) -> Columns:
        return self.slices.columns(model, self.notes)

    def _caption(self) -> str:
        paired = " Differences are paired, over the cases that both models answered." * (len(self.titles) > 1)
        some_are_not_judged = any(not self._columns(model).judged.all() for model in self.titles)
        judged = " Mistakes are counted among the captions that could be judged." * some_are_not_judged
        return f"Results on {self.store.about.data}, with 95% intervals.{judged}{paired}"

    def _of_the_data(self, summaries: Mapping[str, Summary]) -> Iterator[str]:
        about = self.store.about
        cases = counted(len(self.slices.ids), "pair" if about.pairs else "photo")
        models = [title + _settings_in_words(about.models[model]) for model, title in self.titles.items()]
        data = f"{cases} from the data set “{about.data}”"
        yield f"We analysed the captions of {_listed(models)} on {data} with Caption Lens."
        for model, summary in summaries.items():
            if summary["not run"]:
                yield f"{self.titles[model]} has captions for {summary['cases']} of them."
        if is_rendered(self.store.example(0)):
            yield "The scenes are Caption Lens's own, so the scores are not comparable with published ones."

    def _of_the_judge(self, summaries: Mapping[str, Summary]) -> Iterator[str]:
        about, example = self.store.about, self.store.example(0)
        judges = ", ".join(dict.fromkeys(entry.judge for entry in about.models.values()))
        truths = {
            "the known contents of each scene": example.truth,
            "the reference captions": not example.truth and not np.isnan(self.slices.reference_words),
            "the labelled objects": any("CHAIRs" in summary for summary in summaries.values()),
            "the labelled changes": not example.truth and example.change,
        }
        if known := [name for name, is_known in truths.items() if is_known]:
            yield f"An automatic, rule-based judge ({judges}) checked each caption against {_listed(known)}."
        if looked := max(summary["looked at"] for summary in summaries.values()):
            yield (
                f"For {counted(looked, 'case')}, an automatic judge ({about.looked_by}) checked the things, "
                "colours, counts and sides that a caption names against the picture, using OWL-ViT and SmolVLM-500M."
            )
        yield "A caption has a mistake if any claim in it that could be checked is contradicted."
        judged = [f"{summary['wrong'].n} for {self.titles[model]}" for model, summary in summaries.items()]
        yield f"The share with a mistake is over the captions that could be judged (n = {_listed(judged)})."
        overruled = sum(
            each["slices"]["overruled"]["yes"]["cases"] for each in summaries.values() if "overruled" in each["slices"]
        )
        if overruled:
            yield f"We overruled {counted(overruled, 'verdict')} after reading them."
            if any("CHAIRs" in summary for summary in summaries.values()):
                yield "That changes the share with a mistake, but not CHAIR."
        if not all(self.slices.had_one_judge(model, self.baseline) for model in self.titles):
            yield "Models that had different judges are not compared by their verdicts."

    def _of_the_measures(self, summaries: Mapping[str, Summary]) -> Iterator[str]:
        def has(key: str) -> bool:
            return any(dict(summary).get(key) for summary in summaries.values())

        if has("CHAIRs"):
            yield (
                "CHAIRs and CHAIRi are the shares of captions and of named objects that are hallucinated (Rohrbach et "
                "al., 2018), and recall is the share of the labelled classes that are named."
            )
            synonyms = self.store.about.models[self.baseline].synonyms
            own = "Caption Lens's own synonyms, so these figures are not comparable with published ones"
            yield f"Objects were found by {f'the synonyms in {synonyms}' if synonyms else own}."
            yield from self.store.about.unchecked
        if has("support"):
            yield "Support is the judge's estimate of how well the picture bears out a whole caption."
        if has("CIDEr"):
            yield "CIDEr takes its n-gram frequencies from these cases' references."
        if too_long := [self.titles[model] for model, summary in summaries.items() if summary["too long for CIDEr"]]:
            yield f"We give no CIDEr for {_listed(too_long)}, whose captions are far longer than the references."
        if has("pointing"):
            yield "Pointing is the share of named things with a known box in which the map's highest cell lies."
        unit = "scenes" if self.store.about.pairs else "photos"
        paired = ", Bonett and Price's for paired differences of shares" * (len(self.titles) > 1)
        yield f"Intervals are at 95%, with {unit} as the unit of sampling."
        yield f"They are Wilson's for shares{paired}, and normal ones otherwise."


def _known(found: Mapping[str, object]) -> Estimates:
    return {name: estimate for name, estimate in found.items() if isinstance(estimate, Estimate) and estimate.n}


def _differences(ours: Columns, theirs: Columns, *, had_one_judge: bool) -> dict[str, Estimate | None]:
    scenes = ours.scenes

    def gain(field: str) -> NDArray[np.float64]:
        return np.asarray(getattr(ours, field) - theirs.for_rows_of(ours, getattr(theirs, field)))

    found = {
        "words": of_known(intervals.mean, gain("lengths"), scenes),
        "CIDEr": of_known(intervals.mean, gain("cider"), scenes),
        "pointing": of_known(intervals.paired_share, gain("pointing"), scenes),
    }
    if not had_one_judge:
        return found
    found["mistakes"] = of_known(intervals.paired_share, -gains_in_rightness(ours, theirs), scenes)
    found["support"] = of_known(intervals.mean, 100 * gain("support"), scenes)

    both = (ours.mentioned >= 0) & (theirs.for_rows_of(ours, theirs.mentioned) >= 0)

    def counts(hits: str, items: str) -> tuple[Counts, Counts]:
        own = (getattr(ours, field)[both] for field in (hits, items))
        other = (theirs.for_rows_of(ours, getattr(theirs, field))[both].astype(np.int64) for field in (hits, items))
        return Counts(*own), Counts(*other)

    own, other = counts("hallucinated", "mentioned")
    found["CHAIRs"] = intervals.paired_share(np.sign(own.hits) - np.sign(other.hits), scenes[both])
    found["CHAIRi"] = intervals.paired_ratios(own, other, scenes[both])
    found["recall"] = intervals.paired_ratios(*counts("recalled", "there"), scenes[both])
    return found


def _settings_in_words(entry: ModelEntry) -> str:
    settings = [f"prompt “{entry.settings['prompt']}”"] if "prompt" in entry.settings else []
    if "beam" in entry.accepts or "max-tokens" in entry.settings:
        settings.append(f"beam {entry.beam}" if (entry.beam or 1) > 1 else "greedy")
    if "max-tokens" in entry.settings:
        settings.append(f"up to {entry.settings['max-tokens']} tokens")
    return f" ({', '.join(settings)})" if settings else ""


def _listed(phrases: Sequence[str]) -> str:
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last
