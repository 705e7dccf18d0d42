"""The review queue's cases as questions that teach the matcher."""

from collections.abc import Hashable

from mdm.resolve.questions import Answered, Progress, Question, choose
from mdm.store.cases import Case, CaseFilter, Cases

_CONSIDERED = 300
"""The likeliest potential duplicates, the least likely, and the weakest links: so many of each."""
_REMEMBERED = 200
_ENDS = (CaseFilter(), CaseFilter(sort="safest"), CaseFilter(kind="assumed"))


def teaching_cases(cases: Cases, count: int) -> list[Case]:
    """The free cases whose answers would teach most, the best first."""
    found: dict[Hashable, Case] = {
        (case.kind, case.case_id): case for end in _ENDS for case in cases.free(end, _CONSIDERED)
    }
    homes = cases.homes({record for case in found.values() for record in (case.record_a, case.record_b)})
    questions = []
    for case in (case for case in found.values() if case.weight is not None):
        (a, size_a), (b, size_b) = homes[case.record_a], homes[case.record_b]
        questions.append(_question(case)._replace(stake=size_a - 1 if a == b else size_a * size_b, entities=(a, b)))
    return [found[question.key] for question in choose(questions, _answers(cases), count)]


def teaching_progress(cases: Cases) -> Progress:
    return Progress.of(_answers(cases), any(cases.free(end, 1) for end in _ENDS))


def _answers(cases: Cases) -> list[Answered]:
    return [Answered(_question(case), same) for case, same in cases.decided(_REMEMBERED)]


def _question(case: Case) -> Question:
    merged = case.kind == "assumed"
    return Question((case.kind, case.case_id), merged, case.weight or 0, "" if merged else case.reason or "")
