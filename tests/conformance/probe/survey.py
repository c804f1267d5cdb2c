"""Tries each operator on the chip, and keeps what it took and refused, and what pyacl says."""

from collections import Counter
from dataclasses import dataclass, field

from conformance.probe import trials
from conformance.probe.child import TYPES
from conformance.probe.library import Library, Outcome

MOST_CRASHES = 3  # of one operator, since a chip takes seconds to start again


@dataclass
class Answers:
    """One operator's. It has a refusal only if a call that differs in no other way was accepted."""

    accepted: dict[str, list[str]] = field(default_factory=dict)  # types, by argument
    refused: dict[str, dict[str, Outcome]] = field(default_factory=dict)  # and by type
    shapes: list[tuple[str, str, Outcome]] = field(default_factory=list)  # condition and words
    named_types: list[str] = field(default_factory=list)  # arguments that are types, not tensors


@dataclass
class Survey:
    chip: Library
    plain: Library  # pyacl with no chip, which tells the calls that make sense
    tables: Library  # pyacl as this chip
    answers: dict[str, Answers] = field(default_factory=dict)
    differences: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    crashes: Counter = field(default_factory=Counter)
    absent: list[str] = field(default_factory=list)
    call_count: int = 0

    def _ask(self, operator, what, calls):
        """The first of the calls that the chip accepts, or else the last, with its outcome."""
        name, outcome = f"aclnn{operator.name}", Outcome("crashed")
        for call in calls:
            if self.crashes[name] >= MOST_CRASHES:
                break
            outcome = self.chip.plan(operator, call)
            self.call_count += 1
            if outcome.ending == "crashed":
                self.crashes[name] += 1
                self.notes.append(f"CRASHED {name}, {what}: {outcome.message}")
            if outcome.ending != "refused":
                return call, outcome
        return None, outcome

    def _compare(self, operator, what, calls, call, outcome):
        said = [self.tables.plan(operator, each) for each in ([call] if call else calls)]
        place = f"aclnn{operator.name}, {what}"
        if outcome.is_accepted and not said[0].is_accepted:
            return f"{place}: the chip accepts it, and pyacl says: {said[0].message}"
        if outcome.ending == "refused" and any(each.is_accepted for each in said):
            words = " ".join(outcome.message.split())[:300]
            return f"{place}: pyacl accepts it, and the chip says {outcome.status}: {words}"
        return None

    def _try_types(self, operator, base, subject, answers):
        """Gives a call that the chip accepts, as like `base` as may be; or None."""
        accepted, refused, differences = {}, {}, []
        for dtype in TYPES:
            calls = trials.with_type(operator, base, subject, dtype)
            sensible = [call for call in calls if self.plain.plan(operator, call).is_accepted]
            what = f"{subject} of {dtype}"
            call, outcome = self._ask(operator, what, sensible or calls[:1])
            if outcome.ending == "absent":
                self.absent.append(f"aclnn{operator.name}")
                return None
            if outcome.is_accepted:
                accepted[dtype] = call
            elif sensible and outcome.ending == "refused":
                refused[dtype] = outcome
            if outcome.is_accepted or dtype in refused:
                differences.append(self._compare(operator, what, sensible, call, outcome))
        if not accepted:
            reasons = [" ".join(outcome.message.split())[:300] for outcome in refused.values()]
            reason = reasons[0] if reasons else "none could be tried"
            self.notes.append(f"UNDECIDED aclnn{operator.name}: it took no call: {reason}")
            return None
        answers.accepted[subject], answers.refused[subject] = list(accepted), refused
        self.differences += filter(None, differences)
        own = trials.types_of(operator, base)[subject]
        return accepted.get(own) or next(iter(accepted.values()))

    def _try_shapes(self, operator, base, subject, answers):
        dtype = trials.types_of(operator, base)[subject]
        for condition, words, call in trials.reshaped(operator, base, subject):
            if self.plain.plan(operator, call).is_accepted:
                what = f"{subject} as {words}"
                taken, outcome = self._ask(operator, what, [call])
                if outcome.ending == "refused":
                    answers.shapes.append(
                        (f"{subject}.dtype == {dtype} and {condition}", words, outcome)
                    )
                self.differences += filter(
                    None, [self._compare(operator, what, [call], taken, outcome)]
                )

    def add(self, operator):
        sample = trials.valid_call(operator)
        answers = Answers(named_types=[a.name for a in operator.arguments if a.type == "DType"])
        subjects = trials.subjects(operator, sample)
        if not subjects or not self.plain.plan(operator, sample).is_accepted:
            self.notes.append(f"SKIPPED aclnn{operator.name}: it needs more than tensors to plan")
        elif base := self._try_types(operator, sample, subjects[0], answers):
            for subject in subjects[1:]:
                self._try_types(operator, base, subject, answers)
            self._try_shapes(operator, base, subjects[0], answers)
            self.answers[f"aclnn{operator.name}"] = answers
