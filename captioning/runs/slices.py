"""Filters, samples, ranks and compares a run's cases."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
from more_itertools import map_reduce
from numpy.typing import NDArray

from captioning.core.errors import InputError, counted
from captioning.core.tokens import tokenize
from captioning.core.verdict import BY_THE_RESEARCHER
from captioning.data.predictions import match_ids
from captioning.runs import intervals
from captioning.runs.case_pictures import is_rendered
from captioning.runs.columns import FACETS, CaseFacts, Columns, Mask, Rows, gains_in_rightness, mask_of, usual_length
from captioning.runs.groups import GROUP, LATE_MISTAKE, Groups
from captioning.runs.notes import Notes
from captioning.runs.schema import looks_at
from captioning.runs.store import Store
from captioning.runs.summary import Comparison, Summary, of_known, summarize

_ABOUT_THE_VERDICT = ("verdict", "mistake", "hallucinated", "looked", "cause", "outcome", "overruled", "source")
_OF_THE_NOTES = ("tag", "overruled")
SEARCH = "search"
_SAMPLED_REFERENCES = 100  # cases; reading all would slow the opening of a large run


@dataclass(frozen=True)
class Filter:
    model: str = ""  # the run's first if empty
    against: str = ""  # the model from which "fixed" and "broken" are counted
    word: str = ""  # every word given must be in the caption
    # As `word`, but if nothing else is found, the start of a word or a part of an id or a file name will do.
    search: str = ""
    facets: tuple[tuple[str, str], ...] = ()  # from FACETS, or ("tag", …) and ("hallucinated", …)
    cases: tuple[str, ...] | None = None  # only these ids, in this order
    sample: int = 0  # only so many of the rest, drawn at random; 0 takes all
    seed: int = 0
    # The facets, and SEARCH, that narrow the run before the sample is drawn; the others narrow the sample. None is all.
    drawn_from: tuple[str, ...] | None = None
    notes: Notes = field(default_factory=dict)  # the researcher's tags and verdicts

    def in_words(self) -> list[str]:
        """A phrase for each way in which it narrows the run."""
        phrases = [f"{facet}: {value}" for facet, value in self.facets]
        if self.word or self.search:
            phrases.append(f"word: {self.word or self.search}")
        if self.cases is not None:
            phrases.append(counted(len(self.cases), "chosen case"))
        if self.sample:
            phrases.append(f"a random sample of {self.sample}, seed {self.seed}")
        return phrases

    def narrows_the_sample(self, name: str) -> bool:
        return bool(self.sample) and self.drawn_from is not None and name not in self.drawn_from

    def draws_the_sample(self, name: str) -> bool:
        return bool(self.sample) and not self.narrows_the_sample(name)

    def picks_by_verdict(self) -> bool:
        """If so, a rate over its cases would say nothing of the model."""
        return any(map(_is_about_the_verdict, self.facets))

    def across_verdicts(self) -> "Filter":
        """Without what picks cases by their verdict, but with the same sample: the cases that a reader may step to."""
        facets = [
            (facet, value)
            for facet, value in self.facets
            if not _is_about_the_verdict((facet, value)) or self.draws_the_sample(facet)
        ]
        return replace(self, facets=tuple(facets))

    def for_a_rate(self) -> "Filter":
        """Without all that picks cases by their verdict or by hand, which would say nothing true of the model."""
        wider = self.across_verdicts()
        facets = tuple(pair for pair in wider.facets if not _is_about_the_verdict(pair))
        is_fair_sample = facets == wider.facets and self.cases is None
        return replace(wider, facets=facets, cases=None, sample=self.sample if is_fair_sample else 0)


def _is_about_the_verdict(condition: tuple[str, str]) -> bool:
    facet, value = condition
    return facet in _ABOUT_THE_VERDICT or (facet == GROUP and value.startswith(LATE_MISTAKE))


class Slices:
    def __init__(self, store: Store) -> None:
        self._store = store
        cases = store.query("SELECT id, change, shift, scene, note_key FROM cases ORDER BY n")
        self.ids: list[str] = [case[0] for case in cases]
        self._numbers = {key: n for n, key in enumerate(self.ids)}
        self.reference_words = _reference_words(store, len(cases))
        self._facts = CaseFacts(
            are_pairs=store.about.pairs,
            changes=[case[1] for case in cases],
            shifts=np.array([case[2] for case in cases], np.float64),
            scenes=np.array([case[3] for case in cases], np.int64),
            reference_words=self.reference_words,
        )
        self.note_keys: list[str] = [case[4] for case in cases]
        self.numbers_by_note_key = map_reduce(range(len(cases)), self.note_keys.__getitem__)
        self._stored_columns = cache(self._read_columns)
        self.groups = Groups(store)

    def model_named(self, model: str) -> str:
        """The run's first for no name."""
        models = list(self._store.about.models)
        if model and model not in models:
            raise InputError(f"The run has no model {model!r}. Choose from: {', '.join(models)}.")
        return model or models[0]

    def number_of(self, case_id: str) -> int:
        """A picture's file name will do for its case's id."""
        if case_id in self._numbers:
            return self._numbers[case_id]
        if by_file_name := match_ids([case_id], self._store.examples(), self._store.path.name):
            return by_file_name[case_id]
        raise InputError(f"The run has no case {case_id!r}. Its first is {self.ids[0]!r}.")

    def ranked(self, chosen: Filter) -> NDArray[np.int64]:
        """The numbers of the chosen cases, worst first unless they were named one by one."""
        columns, _, rows = self._select(chosen)
        if chosen.cases is not None:
            passing = set(columns.n[rows].tolist())
            named = dict.fromkeys(self._numbers.get(key, -1) for key in chosen.cases)
            return np.array([n for n in named if n in passing], np.int64)
        return columns.n[rows[np.argsort(~columns.wrong[rows], kind="stable")]]  # an overruled case changes sides

    def summary(self, chosen: Filter) -> Summary:
        columns, slices, rows = self._select(chosen)
        summary = summarize(columns, rows, slices)
        if chosen.against:
            outcomes = {outcome: mask[rows] for outcome, mask in slices["outcome"].items()}
            summary["comparison"] = self._comparison(chosen, columns, rows, outcomes)
        return summary

    def awaiting_a_look(self, model: str) -> int:
        """How many of its captions the run's judge should have looked at, and has not."""
        return len(self._to_look_at & self._store.not_looked_at(model))

    @cached_property
    def _to_look_at(self) -> set[int]:
        looking = self._store.about.looking
        return {n for n, example in enumerate(self._store.examples() if looking else ()) if looks_at(example, looking)}

    def _read_columns(self, model: str) -> Columns:
        with self._store.damage_reported():
            return Columns(self._store.results(model), self._facts)

    def columns(self, model: str, notes: Notes) -> Columns:
        return self._stored_columns(self.model_named(model)).with_notes(notes, self.numbers_by_note_key)

    def _select(self, chosen: Filter) -> tuple[Columns, dict[str, dict[str, Mask]], Rows]:
        """The model's columns, its slices with those of the comparison, and the rows that pass the filter."""
        if not chosen.against and any(facet == "outcome" for facet, _ in chosen.facets):
            raise InputError("Cannot filter by 'outcome': name a model to compare against.")
        columns, slices = self._sliced(chosen, chosen.notes)
        conditions = []
        for facet, value in chosen.facets:
            # A sample is drawn by the judge's own verdicts, or overruling one of its cases would draw another.
            is_of_the_notes = facet in _OF_THE_NOTES or (facet, value) == ("mistake", BY_THE_RESEARCHER)
            is_drawn_from = chosen.draws_the_sample(facet)
            source = self._sliced(chosen, {}) if is_drawn_from and not is_of_the_notes else (columns, slices)
            mask = self.groups.named(value, source[0]) if facet == GROUP else _slice(*source, facet, value)
            conditions.append((facet, mask))
        conditions += [("word", _with_words(columns, [word])) for word in tokenize(chosen.word)]
        if chosen.search.strip():
            conditions.append((SEARCH, self._found(columns, chosen.search.strip())))
        if chosen.cases is not None:
            conditions.append(("cases", np.isin(columns.n, [self._numbers.get(key, -1) for key in chosen.cases])))

        drawn_from = np.ones(len(columns.n), bool)
        wanted = np.ones(len(columns.n), bool)
        for name, mask in conditions:
            wanted &= mask
            if not chosen.narrows_the_sample(name):
                drawn_from &= mask
        if not chosen.sample:
            return columns, slices, np.flatnonzero(wanted)
        sample = self._sampled(columns, np.flatnonzero(drawn_from), chosen)
        return columns, slices, sample[wanted[sample]]

    def _sliced(self, chosen: Filter, notes: Notes) -> tuple[Columns, dict[str, dict[str, Mask]]]:
        columns = self.columns(chosen.model, notes)
        slices = dict(columns.slices)
        if chosen.against:
            self._require_one_judge(chosen)
            gains = gains_in_rightness(columns, self.columns(chosen.against, notes))
            slices["outcome"] = {"fixed": gains > 0, "broken": gains < 0, "unchanged": gains == 0}
        return columns, slices

    def had_one_judge(self, model: str, other: str) -> bool:
        entries = self._store.about.models
        return entries[self.model_named(model)].judge == entries[self.model_named(other)].judge

    def _require_one_judge(self, chosen: Filter) -> None:
        names = [self.model_named(name) for name in (chosen.model, chosen.against)]
        if not self.had_one_judge(*names):
            raise InputError(
                f"{names[0]} and {names[1]} had different judges, so a comparison would be one of the judges too. "
                "Have the run judged again first: `python -m captioning analyze RUN --judge-again`."
            )

    def _found(self, columns: Columns, text: str) -> Mask:
        if text in self._numbers:
            return np.asarray(columns.n == self._numbers[text])
        found = np.ones(len(columns.n), bool)
        words = tokenize(text)
        for word in words:
            begun = (known for known in columns.rows_with_word if known.startswith(word))
            found &= _with_words(columns, [word] if word in columns.rows_with_word else begun)
        if words and found.any():
            return found
        return np.isin(columns.n, [n for n, names in enumerate(self._names) if text.lower() in names])

    @cached_property
    def _names(self) -> list[str]:
        """Each case's id and its pictures' file names. A rendered scene's files are no names of the user's."""
        return [
            "\n".join([example.id, *(path.name for path in example.pictures if not is_rendered(example))]).lower()
            for example in self._store.examples()
        ]

    def _sampled(self, columns: Columns, rows: Rows, chosen: Filter) -> Rows:
        """By one shuffle of the run's cases, so that every model gets the same sample, and a larger holds a smaller."""
        if chosen.sample < 0 or chosen.seed < 0:
            raise InputError("A sample's size and its seed are whole numbers, 0 or more.")
        places = np.random.default_rng(chosen.seed).permutation(len(self.ids))
        return np.sort(rows[np.argsort(places[columns.n[rows]])[: chosen.sample]])

    def _comparison(self, chosen: Filter, ours: Columns, rows: Rows, outcomes: dict[str, Mask]) -> Comparison:
        theirs = self.columns(chosen.against, {})
        scenes = ours.scenes[rows]
        both_judged = outcomes["fixed"] | outcomes["broken"] | outcomes["unchanged"]
        more_right = outcomes["fixed"].astype(np.int8) - outcomes["broken"]
        pointing = ours.pointing - theirs.for_rows_of(ours, theirs.pointing)
        cider = ours.cider - theirs.for_rows_of(ours, theirs.cider)
        return {
            "fixed": int(outcomes["fixed"].sum()),
            "broken": int(outcomes["broken"].sum()),
            "unchanged": int(outcomes["unchanged"].sum()),
            "right": intervals.paired_share(more_right[both_judged], scenes[both_judged]),
            "CIDEr": of_known(intervals.mean, cider[rows], scenes),
            "pointing": of_known(intervals.paired_share, pointing[rows], scenes),
        }


def _reference_words(store: Store, cases: int) -> float:
    numbers = range(0, cases, max(1, cases // _SAMPLED_REFERENCES))
    return usual_length(caption for n in numbers for caption in store.example(n).captions)


def _with_words(columns: Columns, words: Iterable[str]) -> Mask:
    """The captions that hold any of them."""
    mask = np.zeros(len(columns.n), bool)
    for word in words:
        mask[columns.rows_with_word.get(word, [])] = True
    return mask


def _slice(columns: Columns, slices: dict[str, dict[str, Mask]], facet: str, value: str) -> Mask:
    if facet == "hallucinated":
        return mask_of(columns.rows_with_hallucinated.get(value.lower(), []), len(columns.n))
    if facet == "tag":
        return slices["tag"].get(value, mask_of([], len(columns.n)))
    if facet not in FACETS:
        raise InputError(f"Cannot filter by {facet!r}. Choose from: {', '.join(FACETS)}, tag, hallucinated, {GROUP}.")
    if value not in slices[facet]:
        raise InputError(f"{facet} is one of: {', '.join(slices[facet])}; not {value!r}.")
    return slices[facet][value]
