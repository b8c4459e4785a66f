"""The sentences of an explanation. What a person may not be told is kept out here."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from likewise.columns.date import Date
from likewise.explain.column_profiles import FEWEST_ROWS_TOLD
from likewise.explain.phrasebook import Phrasebook, capital, row_name
from likewise.explain.reasons import Chosen
from likewise.explain.review import Doubt
from likewise.explain.rounding import PERSON_STEPS
from likewise.explain.statistics import Statistics
from likewise.explain.what_if import Edit
from likewise.native.arrays import Floats
from likewise.predict import warnings
from likewise.predict.snapshot import Decisions, Snapshot

_CLOSE = 0.2  # a lead in the vote of no more than this
_NEAR = 0.25  # of probability, to the cut-off
_MOST_ADJUSTMENTS = 3
_MOST_RIVALS = 4
_CELLS = {warnings.MISSING: "missing", warnings.UNSEEN: "unseen", warnings.OUT_OF_RANGE: "out_of_range"}
_NOTES = {warnings.FEWER_THAN_K: "few_cases", warnings.UNCALIBRATED: "chosen_cases"}


def _joined(*sentences: str) -> str:
    """A sentence that a labels file has emptied leaves no gap."""
    return " ".join(map(capital, filter(None, sentences)))


class Wording:
    def __init__(
        self, snapshot: Snapshot, statistics: Statistics, book: Phrasebook, *, private: bool
    ) -> None:
        self._snapshot, self._book, self._say, self._private = snapshot, book, book.say, private
        self._profiles, self._rounding = statistics.profiles, statistics.target_rounding
        self._columns, self._classes = snapshot.manifest.columns, snapshot.manifest.target.classes
        self._for_audience = "" if private else "analyst_"
        classes = self._classes  # closures over self would keep an old revision's rows until a collection
        self._class_name = cache(lambda at: book.quoted(book.label(book.target, classes[at])))
        self._typical = cache(lambda at: book.cell(at, statistics.profiles[at].typical))

    def figure(self, value: float) -> float:
        """A regression value as this audience gets it: a person's could be one other person's own."""
        return self._rounding.rounded(value, PERSON_STEPS) if self._private else value

    def outcome(self, outcome: float) -> str:
        book = self._book
        if self._classes:
            return self._class_name(int(outcome))
        parts = PERSON_STEPS if self._private else 2000
        return book.say("about", amount=book.amount(self._rounding.rounded(outcome, parts)))

    def summary(self, decision: Decisions, told: Decisions, *, close: bool) -> str:
        """`told` is the decision as this audience gets it."""
        settings, k = self._snapshot.manifest.settings, self._snapshot.k
        outcome = float(decision.vote.outcomes[0])
        opening = self._say("answer", subject=self._book.target.name, outcome=self.outcome(outcome))
        by_policy = self._policy(told) if self._snapshot.manifest.policy.costs else None
        if not self._private:
            return _joined(
                opening, *self._vote_for_analyst(decision, by_policy=by_policy is not None), by_policy or ""
            )
        if by_policy is not None:
            return _joined(opening, by_policy)
        balanced = self._say("balanced") * (settings.balanced and k > 1)
        return _joined(opening, self._vote_for_person(decision, close=close), balanced)

    def _policy(self, told: Decisions) -> str | None:
        """Why the costs or the threshold give this answer; None where the vote says it well enough."""
        policy, outcome, shares = (
            self._snapshot.manifest.policy,
            int(told.vote.outcomes[0]),
            told.vote.shares[0].tolist(),
        )
        overruled = max(shares) > shares[outcome]
        names = {"outcome": self.outcome(outcome), "rival": self.outcome(shares.index(max(shares)))}
        if not policy.cutoff or told.probabilities is None:
            return self._say("costs_overrule", **names) if overruled else None
        cutoff = (
            policy.cutoff.probability if policy.cutoff.label == outcome else 1 - policy.cutoff.probability
        )
        chance = min(max(float(told.probabilities[0, outcome]), cutoff), 0.999)  # nothing is certain
        figures = {"chance": self._book.percent(chance), "cutoff": self._book.percent(cutoff)}
        return _joined(
            self._say("cutoff_overrules" if overruled else "cutoff", **names, **figures),
            self._say("cutoff_is_low", **names) * bool(overruled and cutoff < 0.5),
        )

    def _rivals(self, decision: Decisions) -> list[int]:
        """The other classes, the nearest to being the answer first."""
        result, costs = decision.vote, self._snapshot.manifest.policy.costs
        merits = (
            result.shares if not costs or decision.probabilities is None else decision.probabilities * costs
        )[0].tolist()
        order = sorted(range(len(merits)), key=merits.__getitem__, reverse=True)
        order.remove(int(result.outcomes[0]))
        return order

    def _near_the_line(self, decision: Decisions) -> bool:
        """Where nearly every case is clear, review fills its share with cases that are not close at all."""
        shares = decision.vote.shares
        if np.count_nonzero(shares) < 2:
            return False
        return bool(self._snapshot.manifest.policy.margins(self._snapshot.probabilities(shares))[0] < _NEAR)

    def _level_with(self, decision: Decisions) -> str:
        shares, rivals = decision.vote.shares[0], self._rivals(decision)
        level = [at for at in rivals if math.isclose(shares[at], shares[rivals[0]])]
        return self._book.listed(list(map(self.outcome, level[:_MOST_RIVALS])))

    def _vote_for_person(self, decision: Decisions, *, close: bool) -> str:
        result = decision.vote
        if self._snapshot.k == 1 and not result.ties[0]:
            return self._say("follows")
        if not self._classes:
            return self._say("adjusted_average" if self._snapshot.manifest.settings.adjust else "average")
        if result.ties[0]:
            return self._say("tied", rival=self._level_with(decision))
        shares, rivals = result.shares[0].tolist(), self._rivals(decision)
        won = shares[int(result.outcomes[0])]
        if rivals and won - shares[rivals[0]] <= _CLOSE + 1e-9:
            return self._say("narrow", rival=self.outcome(rivals[0]))
        return self._say(
            "first" if won <= 0.5 else "ahead" if close and self._near_the_line(decision) else "majority"
        )

    def _vote_for_analyst(self, decision: Decisions, *, by_policy: bool) -> list[str]:
        result, k, settings = decision.vote, self._snapshot.k, self._snapshot.manifest.settings
        heard_all = int(result.matches[0]) * settings.all_matches
        if k == 1 and not heard_all:
            return [self._say("analyst_follows")]
        voters = heard_all or int(np.count_nonzero(result.weights[0]))
        if voters == 1:
            return [self._say("analyst_one_match")]
        cases = self._say(
            "analyst_nearest" if voters == k else "analyst_matches", count=self._book.number(voters)
        )
        weighting = [self._say("analyst_closer")] * (settings.weights != "uniform" and voters == k)
        weighting += [self._say("balanced")] * settings.balanced
        if not self._classes:
            return [
                self._say("analyst_adjusted" if settings.adjust else "analyst_average", cases=cases),
                *weighting,
            ]
        if result.ties[0] and not by_policy:
            return [self._say("analyst_tied", rival=self._level_with(decision), cases=cases), *weighting]
        shares, rivals, outcome = result.shares[0].tolist(), self._rivals(decision), int(result.outcomes[0])
        if weighting or voters != k:
            vote = self._say("analyst_share", share=self._book.percent(shares[outcome]), cases=cases)
        else:
            vote = self._say("analyst_count", count=round(shares[outcome] * k), cases=cases)
        if rivals and not by_policy and shares[outcome] - shares[rivals[0]] <= _CLOSE + 1e-9:
            share = self._book.percent(shares[rivals[0]])
            weighting.insert(0, self._say("analyst_close", rival=self.outcome(rivals[0]), share=share))
        return [vote, *weighting]

    def adjustment(self, neighbor: dict[str, Any], by_column: Floats) -> str:
        """The sum for one neighbour, as a valuer would write it. For the analyst only."""
        step, book = self._rounding.step(neighbor["adjusted"], 2000), self._book

        def amount(value: float) -> str:
            return book.amount(float(f"{round(value / step) * step:.15g}"))

        largest = [
            at for at in np.argsort(-np.abs(by_column))[:_MOST_ADJUSTMENTS] if abs(by_column[at]) >= step
        ]
        parts = [(by_column[at], self._name(at)) for at in largest]
        rest = by_column.sum() - by_column[largest].sum()
        parts += [(rest, book.say("analyst_rest"))] * bool(abs(rest) >= step)
        sums = book.say("list_separator").join(
            book.say("analyst_plus" if size > 0 else "analyst_minus", amount=amount(abs(size)), name=name)
            for size, name in parts
        )
        label, adjusted = amount(neighbor["label"]), amount(neighbor["adjusted"])
        key = "analyst_sum" if parts else "analyst_no_sum"
        return book.say(key, row=row_name(neighbor), label=label, parts=sums, adjusted=adjusted)

    def _name(self, at: int) -> str:
        return self._book.places.get(at) or self._book.columns[at].name

    def _effect(self, reason: Chosen, outcome: float) -> str:
        """What a column did, as the end of a sentence about it."""
        if self._classes:
            return self._say("counted" if reason.alone else "fits", outcome=self.outcome(outcome))
        amount = self._book.amount(float(f"{abs(reason.effect):.2g}"))
        return self._say("raised" if reason.effect > 0 else "lowered", amount=amount)

    def whole_reason(self, reason: Chosen, outcome: float, detail: str, *, missing: bool) -> str:
        """For a text, a vector or a place, whose value is not quoted."""
        key = "missing_reason" if missing else "whole_reason"
        return _joined(
            self._say(key, name=self._name(reason.column), effect=self._effect(reason, outcome)), detail
        )

    def kilometres(self, around: tuple[float, float]) -> str:
        digits = 1 if self._private else 2
        similar, usual = (
            self._say("kilometres", number=self._book.number(float(f"{max(km, 0.1):.{digits}g}")))
            for km in around
        )
        return self._say("place", similar=similar, typical=usual)

    def words(self, words: Sequence[str]) -> str:
        named = self._book.listed(list(map(self._book.quoted, words)))
        return self._say("words" if len(words) > 1 else "word", word=named, words=named)

    def reason(self, reason: Chosen, value: float, outcome: float) -> str:
        at, column, profile = reason.column, self._columns[reason.column], self._profiles[reason.column]
        about = {"name": self._name(at), "effect": self._effect(reason, outcome)}
        if math.isnan(value):
            return _joined(self._say("missing_reason", **about))
        if not column.ordered and value == len(column.categories):
            return _joined(self._say("unseen_reason", **about))
        # A flag's median says little, so it is told as a category is.
        category = not column.ordered or (profile.discrete and len(profile.grid) == 2)
        key = "category_reason" if self._is_named(at, value) else "number_reason"
        opening = self._say(key, value=self._value(at, value), **about)
        if reason.standing.agrees < 0:
            return _joined(opening, self._say("against_trend"))
        if not category:
            return _joined(opening, self._among_numbers(reason))
        tendency = "more_often" if self._classes else "tends_higher" if reason.effect > 0 else "tends_lower"
        return _joined(opening, self._say(tendency) * reason.standing.agrees)

    def _is_named(self, at: int, value: float) -> bool:
        return not self._columns[at].ordered or f"{value:g}" in self._book.columns[at].values

    def _value(self, at: int, value: float) -> str:
        text = self._book.cell(at, value)
        return self._book.quoted(text) if self._is_named(at, value) else text

    def _among_numbers(self, reason: Chosen) -> str:
        at, (side, trend, _) = reason.column, reason.standing
        if self._private and self._snapshot.manifest.rows - self._columns[at].missing < FEWEST_ROWS_TOLD:
            return ""
        if not side:
            return self._say("lower_differs" if trend > 0 else "higher_differs") if trend else ""
        keys = ("earlier_than", "later_than") if isinstance(self._columns[at], Date) else ("below", "above")
        return self._say(f"{keys[side > 0]}_typical", typical=self._typical(at))

    def change(self, edit: Edit, case: list[float], outcome: float) -> str:
        parts = []
        for at, value in edit:
            column, own = self._columns[at], case[at]
            part = {"name": self._name(at), "value": self._value(at, value)}
            if math.isnan(own) or (not column.ordered and own == len(column.categories)):
                parts.append(self._say("change_to", **part))
            else:
                parts.append(self._say("change_from", **part, own=self._value(at, own)))
        return _joined(self._say("change", changes=self._book.listed(parts), outcome=self.outcome(outcome)))

    def warnings(self, decision: Decisions, doubt: Doubt) -> list[str]:
        """Each cause of review, and whatever else the reader should know."""
        snapshot, result = self._snapshot, decision.vote
        found = [self._say(self._for_audience + _NOTES[note]) for note in snapshot.notes]
        if result.ties[0]:
            found.append(self._say("tie"))
        elif doubt.close and self._near_the_line(decision):
            outcome, rival = self.outcome(result.outcomes[0]), self.outcome(self._rivals(decision)[0])
            found.append(self._say("close", outcome=outcome, rival=rival))
        elif doubt.close:
            found.append(self._say("less_sure" if self._classes else "uncertain"))
        if decision.unusual[0]:
            found.append(self._say("unusual"))
        for at, flag in enumerate(decision.flags[0].tolist()):
            if flag:
                name = self._book.columns[at].name if self._private else self._columns[at].name
                cell = self._say(self._for_audience + _CELLS[flag], name=name)
                found.append(_joined(cell, self._say("matters") * (at in doubt.columns)))
        most_matches, too_many = warnings.matches_warning(snapshot.manifest.settings, snapshot.k)
        return list(
            filter(None, [*found, too_many * bool(result.matches[0] > most_matches and not self._private)])
        )
