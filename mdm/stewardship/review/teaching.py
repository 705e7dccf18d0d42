"""The review queue's cases as questions that teach the matcher."""

from collections.abc import Hashable, Sequence

from mdm.resolve.questions import Answered, Progress, Question, among_each_other, choose
from mdm.services.live.reader import Reader
from mdm.store.cases import Case, CaseFilter, Cases

_CONSIDERED = {CaseFilter(): 300, CaseFilter(sort="safest"): 100, CaseFilter(kind="assumed"): 100}
"""The likeliest potential duplicates, the least likely, and the weakest links."""
_REMEMBERED = 200


def teaching_cases(cases: Cases, reader: Reader, count: int) -> list[Case]:
    """The free cases whose answers would teach most, the best first."""
    found: dict[Hashable, Case] = {
        (case.kind, case.case_id): case
        for end, most in _CONSIDERED.items()
        for case in cases.free(end, most)
        if case.weight is not None
    }
    decided = cases.decided(_REMEMBERED)
    explained = _explained([*found.values(), *(case for case, _ in decided)], reader)
    homes = cases.homes({record for case in found.values() for record in (case.record_a, case.record_b)})
    questions = []
    for key, case in found.items():
        (a, size_a), (b, size_b) = homes[case.record_a], homes[case.record_b]
        questions.append(
            explained[key]._replace(sizes=(size_a - 1, 1) if a == b else (size_a, size_b), entities=(a, b))
        )
    answers = [Answered(explained[case.kind, case.case_id], same) for case, same in decided]
    return [found[question.key] for question in choose(among_each_other(questions), answers, count)]


def teaching_progress(cases: Cases) -> Progress:
    answers = [Answered(_question(case), same) for case, same in cases.decided(_REMEMBERED)]
    return Progress.of(answers, any(cases.free(end, 1) for end in _CONSIDERED))


def _explained(cases: Sequence[Case], reader: Reader) -> dict[Hashable, Question]:
    """Each case's question, with how its two records compare if they are still there."""
    records = reader.numbered({record for case in cases for record in (case.record_a, case.record_b)})
    versions = {record.record_id: record.version for record in records if record.version.active}
    whole = [case for case in cases if case.record_a in versions and case.record_b in versions]
    whys = reader.rules.explain([([versions[case.record_a]], [versions[case.record_b]]) for case in whole])
    questions = [*map(_question, cases), *map(Question.explained, map(_question, whole), whys)]
    return {question.key: question for question in questions}


def _question(case: Case) -> Question:
    merged = case.kind == "assumed"
    return Question((case.kind, case.case_id), merged, case.weight or 0, "" if merged else case.reason or "")
