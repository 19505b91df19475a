"""The page's checks against the picture: remembered, stored for the examples, and rationed on a public host."""

import hashlib
import json
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from cachetools import LRUCache

from captioning.core.case import Case
from captioning.core.errors import InputError
from captioning.core.pictures import Picture
from captioning.core.storage import ASSETS
from captioning.core.verdict import Verdict
from captioning.judges.picture.judge import PictureJudge, is_of_the_judges_family, joined, shares_the_judges_eyes
from captioning.runs.judging import assessed
from captioning.runs.looking import picture_judge
from captioning.runs.schema import verdict_of_json

EXAMPLES_CHECKS = ASSETS / "example-checks.json"  # by `key_of`
_REMEMBERED = 500
# On a public host, in any one hour. A visitor can take another name, so there is a limit on all of them too.
MOST_FOR_A_VISITOR = 120
MOST_IN_ALL = 600
_HOUR = 3600


def key_of(pictures: Sequence[Picture], words: Sequence[str]) -> str:
    described = [PictureJudge.fingerprint, [picture.key() for picture in pictures], list(words)]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:24]


class Checks:
    def __init__(self, *, public: bool) -> None:
        self._public = public
        self._lock = threading.Lock()
        self._looks: LRUCache[str, Verdict] = LRUCache(_REMEMBERED)
        self._asked: deque[tuple[float, str]] = deque()  # when, and by which visitor

    def is_ready(self, case: Case) -> bool:
        """Whether `checked` needs no model."""
        return all(self._known(case, name) for name in _to_check(case))

    def checked(self, case: Case, visitor: str) -> Case:
        """Its records must have been judged by their references."""
        records = dict(case.records)
        for name in _to_check(case):
            record = records[name]
            look = self._known(case, name) or self._look(case, name, visitor)
            verdict = joined(case.assessment(name).verdict, look, record.words, is_pair=len(case.pictures) == 2)
            if is_of_the_judges_family(name):
                record = replace(record, notices=(*record.notices, shares_the_judges_eyes(name)))
            records[name] = assessed(record, case.example, stored=verdict)
        return replace(case, records=records)

    def may_look(self, visitor: str, captions: int = 1) -> bool:
        """If so, they are counted against the limits."""
        if not self._public:
            return True
        with self._lock:
            now = time.monotonic()
            while self._asked and now - self._asked[0][0] > _HOUR:
                self._asked.popleft()
            own = sum(asker == visitor for _, asker in self._asked)
            if own + captions > MOST_FOR_A_VISITOR or len(self._asked) + captions > MOST_IN_ALL:
                return False
            self._asked.extend([(now, visitor)] * captions)
            return True

    def _known(self, case: Case, name: str) -> Verdict | None:
        key = key_of(case.pictures, case.records[name].words)
        with self._lock:
            return self._looks.get(key) or _of_the_examples().get(key)

    def _look(self, case: Case, name: str, visitor: str) -> Verdict:
        if not self.may_look(visitor):
            raise InputError("This host has checked as many captions as it may in one hour. Try again later.")
        words = case.records[name].words
        look = picture_judge()(words, case.example, case.pictures)
        with self._lock:
            self._looks[key_of(case.pictures, words)] = look
        return look


def _to_check(case: Case) -> list[str]:
    return [name for name in case.records if case.assessment(name).verdict.may_be_checked]


@cache
def _of_the_examples() -> dict[str, Verdict]:
    stored = json.loads(EXAMPLES_CHECKS.read_bytes())
    return {key: verdict_of_json(json.dumps(verdict)) for key, verdict in stored.items()}
