"""The sentences of an explanation. What a person may not be told is kept out here."""

import math
from statistics import median
from typing import Any

import numpy as np

from likewise.columns.spelling import text_of
from likewise.explain.column_profiles import FEWEST_ROWS_TOLD
from likewise.explain.joint_columns import kilometres_around, telling_words
from likewise.explain.rounding import PERSON_STEPS
from likewise.explain.statistics import Statistics
from likewise.explain.what_if import Edit
from likewise.native.arrays import Floats, Ints
from likewise.predict.describe import listed
from likewise.predict.snapshot import Snapshot
from likewise.predict.vote import Vote
from likewise.predict.warnings import WARNINGS

UNUSUAL = "This case is unlike almost all past cases, so the answer rests on weak evidence."
TIE = "The vote is tied, so the answer was settled by a fixed rule, not by the evidence."

_CLOSE = 0.2  # a lead in the vote of no more than this
_ROWS_COUNTED = 4000
_MOST_ADJUSTMENTS = 3


def capital(text: str) -> str:
    """Only a plain first word is capitalised: `pH` and `total_rooms` are names, and stay as they are."""
    first = text.split(" ", 1)[0]
    return text[0].upper() + text[1:] if first.isalpha() and first.islower() else text


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def _not_given(name: str, did: str) -> str:
    return capital(f"{name} was not given. The way the model fills that gap {did}.")


def _how_many(share: float) -> str:
    return "most" if share > 0.6 else "about half" if share >= 0.4 else "some" if share > 0.2 else "few"


class Wording:
    def __init__(self, snapshot: Snapshot, statistics: Statistics, *, private: bool) -> None:
        self._snapshot = snapshot
        self._names, self._target = statistics.names, statistics.target
        self._profiles, self._rounding = statistics.profiles, statistics.target_rounding
        self._private, self._place_names = private, statistics.place_names
        self._columns = snapshot.manifest.columns
        self._classes = snapshot.manifest.target.classes

    def figure(self, value: float) -> float:
        """A regression value as this audience gets it: a person's could be one other person's own."""
        return self._rounding.rounded(value, PERSON_STEPS) if self._private else value

    def outcome(self, outcome: float) -> str:
        if self._classes:
            return f"“{self._target.label(self._classes[int(outcome)])}”"
        parts = PERSON_STEPS if self._private else 2000
        return "about " + self._target.amount(self._rounding.rounded(outcome, parts))

    def summary(self, result: Vote, positions: Ints) -> str:
        outcome, k, manifest = float(result.outcomes[0]), self._snapshot.k, self._snapshot.manifest
        opening = f"The model's answer for {self._target.name} is {self.outcome(outcome)}."
        weighting = ["closer cases"] * (manifest.settings.weights != "uniform" and k > 1)
        weighting += ["rarer outcomes"] * (manifest.settings.balanced and k > 1)
        weighted = f", with {listed(weighting)} counting for more" if weighting else ""
        basis = "similar past cases" if self._private else f"the {k} most similar past cases"
        heard_all = int(result.matches[0]) * manifest.settings.all_matches
        if k == 1 and not heard_all:
            vague = "what happened in similar circumstances before"
            return f"{opening} It follows {vague if self._private else 'the most similar past case'}."
        matches = heard_all or int(np.count_nonzero(result.weights[0]))
        if not self._private and matches != k:
            basis = f"the {matches} past cases that match exactly, which decide alone"
            weighted = ", with rarer outcomes counting for more" * manifest.settings.balanced
            if matches == 1:
                return f"{opening} One past case matches exactly, and it decides alone."
        if not self._classes:
            adjusted = ", each adjusted for how it differs from this one" * manifest.settings.adjust
            return f"{opening} It is the average of {basis}{adjusted}{weighted}."
        shares = result.shares[0]
        won = float(shares[int(outcome)])
        rivals = [at for at in np.argsort(-shares, kind="stable").tolist() if at != outcome]
        if result.ties[0]:
            level = listed([self.outcome(at) for at in rivals if math.isclose(shares[at], won)])
            return f"{opening} It tied with {level} in the vote of {basis}{weighted}; a fixed rule chose it."
        close = bool(rivals) and won - shares[rivals[0]] <= _CLOSE + 1e-9
        if self._private:
            verdict = "had a clear majority" if won > 0.5 else "came first, without a majority,"
            verdict = f"came only just ahead of {self.outcome(rivals[0])}" if close else verdict
            return f"{opening} It {verdict} in the vote of {basis}{weighted}."
        ending = ""
        if close:
            ending = f"; it was close, as {self.outcome(rivals[0])} had {_percent(shares[rivals[0]])}"
        if weighting or heard_all:
            return f"{opening} It won {_percent(won)} of the weighted vote of {basis}{weighted}{ending}."
        count = int(np.count_nonzero(self._snapshot.targets[positions[:k]] == outcome))
        return f"{opening} It is the outcome of {count} of {basis}{ending}."

    def effect(self, effect: float, outcome: float) -> str:
        """What a column did, as the end of a sentence about it."""
        if not effect:
            return f"fits {self.outcome(outcome)}, though the answer does not hang on it alone"
        if self._classes and effect < 0:
            return f"counted against {self.outcome(outcome)} least; no one detail counted towards it"
        if self._classes:
            return f"counted towards {self.outcome(outcome)}"
        size = self._target.amount(float(f"{abs(effect):.2g}"))
        return f"{'raised' if effect > 0 else 'lowered'} the answer by about {size}"

    def joint_reason(self, at: int, cell: Any, did: str, values: Floats, near: Ints) -> str:
        """For a text, a vector or a place. `near` are the rows around the case, nearest first."""
        snapshot, name = self._snapshot, self._names[at].name
        place = next((each for each in snapshot.manifest.places if each.latitude == at), None)
        name = self._place_names.get(place.name) or place.name.replace("_", " ") if place else name
        if cell is None:
            return _not_given(name, did)
        detail = ""
        if place and (around := kilometres_around(snapshot, place, values, near)):
            similar, typical = (
                f"{float(f'{max(km, 0.1):.{1 if self._private else 2}g}'):,g} km" for km in around
            )
            detail = f" Similar cases are about {similar} away; the typical case is about {typical} away."
        elif not place and (words := telling_words(snapshot, at, text_of(cell), near[: snapshot.k])):
            named = listed([f"“{word}”" for word in words])
            detail = f" The word{'s' * (len(words) > 1)} that mattered most: {named}."
        return capital(f"{name} {did}.{detail}")

    def adjustment(self, neighbor: dict[str, Any], by_column: Floats) -> str:
        """The sum for one neighbour, as a valuer would write it. For the analyst only."""
        step = self._rounding.step(neighbor["adjusted"], 2000)

        def amount(value: float) -> str:
            return self._target.amount(float(f"{round(value / step) * step:.15g}"))

        largest = [
            at for at in np.argsort(-np.abs(by_column))[:_MOST_ADJUSTMENTS] if abs(by_column[at]) >= step
        ]
        parts = [(by_column[at], self._names[at].name) for at in largest]
        rest = by_column.sum() - by_column[largest].sum()
        parts += [(rest, "the rest")] * bool(abs(rest) >= step)
        opening = f"The nearest, row {neighbor['row']}, had {amount(neighbor['label'])}"
        sums = ", ".join(
            f"{'plus' if size > 0 else 'minus'} {amount(abs(size))} for {name}" for size, name in parts
        )
        return (
            f"{opening}; {sums}: {amount(neighbor['adjusted'])}."
            if parts
            else f"{opening}, and needs no adjustment."
        )

    def reason(self, at: int, value: float, effect: float, outcome: float, similar: Floats) -> str:
        """`similar` has the column's cells in the rows around the case, nearest first."""
        column, display = self._columns[at], self._names[at]
        profile = self._profiles[at]
        did = self.effect(effect, outcome)
        if math.isnan(value):
            return _not_given(display.name, did)
        if not column.ordered:
            if value == len(column.categories):
                return capital(f"{display.name} has a value that the model has never seen, which {did}.")
            own = f"{display.name} being “{display.cell(column, value)}”"
            shared = self._shared_by(value, similar, profile.counts[int(value)], self._snapshot.manifest.rows)
            return capital(f"{own} {did}.{shared}")
        if profile.discrete and len(profile.grid) == 2:  # a flag, whose median says little
            cells = self._snapshot.values[self._snapshot.rows.sample(_ROWS_COUNTED), at]
            among = self._shared_by(value, similar, int(np.count_nonzero(cells == value)), len(cells))
        else:
            among = self._among_numbers(at, similar)
        return capital(f"{display.name} of {display.cell(column, value)} {did}.{among}")

    def _shared_by(self, value: float, similar: Floats, count: int, rows: int) -> str:
        near = float(np.mean(similar[: max(self._snapshot.k, FEWEST_ROWS_TOLD)] == value))
        if not self._private:
            return f" It is shared by {_percent(near)} of similar cases and {_percent(count / rows)} of all."
        if count < FEWEST_ROWS_TOLD:
            return " It is uncommon among past cases." if rows >= 10 * FEWEST_ROWS_TOLD else ""
        overall = round(count / rows * 20) / 20
        everywhere = "under 5%" if not overall else "over 95%" if overall == 1 else f"about {overall:.0%}"
        return f" It is shared by {_how_many(near)} of the similar cases and {everywhere} of all past cases."

    def _among_numbers(self, at: int, similar: Floats) -> str:
        known = similar[~np.isnan(similar)][: max(self._snapshot.k, FEWEST_ROWS_TOLD)]
        if len(known) < (FEWEST_ROWS_TOLD if self._private else 1):
            return ""
        column, rounding = self._columns[at], self._profiles[at].rounding
        near, usual = (
            self._names[at].cell(column, rounding.rounded(middle, 20 if self._private else 2000))
            for middle in (median(known.tolist()), rounding.centre)
        )
        return f" Similar cases are around {near}; the typical case is around {usual}."

    def change(self, edit: Edit, case: list[float], outcome: float) -> str:
        parts = []
        for at, value in edit:
            column, display, own = self._columns[at], self._names[at], case[at]
            spelling = "“{}”" if not column.ordered else "{}"
            part = f"{display.name} were {spelling.format(display.cell(column, value))}"
            if not math.isnan(own) and (column.ordered or own != len(column.categories)):
                part += f" instead of {spelling.format(display.cell(column, own))}"
            parts.append(part)
        return f"If {' and '.join(parts)}, the model would answer {self.outcome(outcome)}."

    def changes_note(self, *, searched: bool, found: bool) -> str:
        if found:
            return "These show what the model would answer. They do not promise what would happen in fact."
        if not searched:
            return "No change is suggested: none of the details that the model uses is open to change."
        aim = "gives another answer" if self._classes else "moves the answer markedly"
        return f"No small change to one or two details was found that {aim}."

    def cell_warning(self, at: int, flag: int, *, matters: bool) -> str:
        return WARNINGS[flag].format(self._names[at].name) + " It matters to this answer." * matters

    def doubt(self, plausible: list[int], outcome: float) -> str:
        names = [self.outcome(label) for label in plausible]
        if len(names) > 1:
            return f"More than one outcome is plausible: {listed(names)}."
        if names:
            return (
                f"The vote for {self.outcome(outcome)} is weak for that outcome, and {names[0]} is plausible."
            )
        return "No outcome is plausible by itself: none has as strong a vote as its cases usually do."
