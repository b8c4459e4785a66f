"""One case, explained: the decision, the reasons for it, what would change it, and how sure it is."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any, cast

import numpy as np
import orjson

from likewise.columns.base import Column
from likewise.columns.spelling import text_of
from likewise.columns.vector import Vector
from likewise.errors import InputError, quote, suggest
from likewise.explain.attribution import Attribution
from likewise.explain.column_profiles import Profile, rows_as_background
from likewise.explain.counterfactuals import CounterfactualSearch
from likewise.explain.joint_columns import explained_names, joint_slots, kilometres_around, telling_words
from likewise.explain.phrasebook import Phrasebook
from likewise.explain.reasons import Chosen, ReasonChooser, told_effect
from likewise.explain.review import doubt_of
from likewise.explain.rounding import PERSON_STEPS, rounded
from likewise.explain.schema import TIME_FORMAT, Audience
from likewise.explain.statistics import MOST_COLUMNS, Statistics, make_statistics, trended_profiles
from likewise.explain.what_if import Background, Edit, WhatIfs
from likewise.explain.wording import Wording
from likewise.native.arrays import Floats, Ints
from likewise.predict.answer_writer import AnswerWriter
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.results import Outcome
from likewise.validation import as_list

_CELLS_SEARCHED = 1 << 27
_QUICK_SCAN = 1 << 18  # cells of a table that an explanation can pass over in no time
_SPARE_ROWS = 20  # beyond the k that vote, so that a place is set against enough rows


class Explainer:
    """Holds nothing of a request, so threads may share one."""

    def __init__(self, snapshot: Snapshot, writer: AnswerWriter | None = None) -> None:
        self._snapshot, self._writer = snapshot, writer or AnswerWriter(snapshot)
        manifest = snapshot.manifest
        self._statistics = statistics = Statistics.model_validate(
            manifest.statistics or make_statistics(snapshot)[0]
        )
        self._rounding, self._book = statistics.target_rounding, Phrasebook(manifest, statistics)
        self._wording = cache(partial(Wording, snapshot, statistics, self._book))
        self._attribution = Attribution(snapshot)
        self._columns, self._classes = manifest.columns, manifest.target.classes
        self._names, self._joint = explained_names(manifest), joint_slots(manifest)
        self._places = {place.latitude: place for place in manifest.places}
        self._directions = {
            at: 1 if statistics.directions[name] == "up" else -1
            for at, name in self._names.items()
            if name in statistics.directions
        }
        # Every column is measured, unless the table is both wide and long.
        affordable = _CELLS_SEARCHED // (snapshot.rows.count * snapshot.space.width)
        self._measured = min(max(affordable, MOST_COLUMNS), 8 * MOST_COLUMNS)
        self._prepared = False
        self._notable = max(statistics.conformal.usual_error, self._rounding.spread / 20)

    @cached_property
    def _profiles(self) -> list[Profile]:
        profiles, rows = (
            trended_profiles(self._snapshot, self._statistics),
            rows_as_background(self._snapshot.rows),
        )
        return [rows if at in self._joint else profile for at, profile in enumerate(profiles)]

    @cached_property
    def _whole_background(self) -> Background:
        return self._background(self._statistics.active_columns)

    @property
    def what_ifs(self) -> int | None:
        """About how many cases an explanation puts to the model, if that is all of its slow work.

        It is not for the first one, which prepares the others, nor with a text or a large table.
        """
        plain = not self._joint and self._snapshot.values.size <= _QUICK_SCAN
        return len(self._whole_background.values) if plain and self._prepared else None

    def explain(
        self,
        values: Floats,
        *,
        features: Mapping[str, Any],
        audience: Audience = "person",
        fixed: Sequence[str] = (),
        held: Sequence[str] = (),
        on_decision: Callable[[Decisions], object] = lambda decision: None,
    ) -> dict[str, Any]:
        """The answer of `/explain`. `values` is (1, columns), read from the caller's `features`.

        The filter follows the `held` columns, so a change to one would be answered by other rows.
        """
        snapshot, statistics, private = self._snapshot, self._statistics, audience != "analyst"
        fixed, words = self._checked(fixed), self._wording(private=private)
        decision = snapshot.with_all_matches(snapshot.decide(values, threads=1))
        outcome = float(decision.vote.outcomes[0])
        notable = max(self._notable, 2 * self._rounding.step(outcome, PERSON_STEPS))  # outlasts rounding
        what_ifs = WhatIfs(snapshot, values, decision, notable)
        given = {
            column.name: _echo(column, value, features)
            for column, value in zip(self._columns, what_ifs.case, strict=True)
        }

        ranked = statistics.active_columns
        if len(ranked) > MOST_COLUMNS:
            ranked = sorted(ranked, key=(-self._contrast(what_ifs, decision)).__getitem__)
        movable, note = self._movable(ranked, outcome, {*fixed, *held}, private=private)
        whole = len(ranked) <= self._measured
        effects = what_ifs.effects(
            self._whole_background if whole else self._background(ranked[: self._measured]),
            remember=bool(movable),
        )
        told_as = partial(told_effect, target=None if self._classes else self._rounding, private=private)
        chooser = ReasonChooser(what_ifs, effects, self._profiles, told_as)
        reasons = chooser.with_effect()
        if not reasons and chooser.overwhelming:
            reasons = chooser.fitting(self._contrast(what_ifs, decision))
        edits = (
            CounterfactualSearch(what_ifs, movable, self._directions, private=private).find()
            if movable
            else []
        )
        doubt = doubt_of(
            snapshot,
            statistics.conformal,
            decision,
            values=values,
            influential=statistics.influential_columns,
            swings={at: effect.swing for at, effect in effects.items()},
            notable=self._notable,
        )

        told = self.rounded(decision) if private else decision
        listed = decision if private else self._with_counterexample(values, decision)
        written = self._written(told, 0) if private else self._written(listed)
        answer: dict[str, Any] = {
            name: each for name, each in written.items() if name in Outcome.__annotations__
        }
        answer["summary"] = words.summary(decision, told, close=doubt.close)
        answer["reasons"] = [self._reason(reason, what_ifs, given, words) for reason in reasons]
        if not reasons or not reasons[0].alone:
            answer["reasons_note"] = self._book.say("reasons_fit" if reasons else "no_reasons")
        answer |= {
            "changes": [self._change(edit, what_ifs, words) for edit in edits],
            "changes_note": self._book.say("changes_found" if edits else note),
            "plausible": [self._classes[at] for at in doubt.classes]
            if self._classes
            else self._interval(decision, private=private),
            "review": doubt.review,
            "warnings": words.warnings(decision, doubt),
        }
        if not private:
            rows = self._with_attribution(written["neighbors"], values, listed)
            answer["neighbors"] = rows if listed is decision else rows[:-1]
            answer["summary"] += self._add_adjustments(answer["neighbors"], values, decision, words)
            others = (dict(row) for row in rows if row["label"] != answer["prediction"])
            answer["counterexample"] = next(others, None) if self._classes else None
        on_decision(decision)
        self._prepared = True
        return answer | {
            "model": written["model"],
            "features": given,
            "audience": audience,
            "fixed": fixed,
            "time": time.strftime(TIME_FORMAT, time.gmtime()),
        }

    def rounded(self, decisions: Decisions) -> Decisions:
        """Decisions as a person gets them."""
        return rounded(decisions, self._rounding, self._snapshot.manifest.policy)

    def _checked(self, fixed: Sequence[str]) -> list[str]:
        manifest, names = self._snapshot.manifest, self._snapshot.cases.names
        for name in as_list(fixed):
            if not isinstance(name, str) or name not in (*names, *manifest.left_out, *self._names.values()):
                problem = f"fixed names {quote(name)}, which is not a column of this model."
                raise InputError(problem + suggest(str(name), names), "fixed")
        return list(dict.fromkeys(as_list(fixed)))

    def _background(self, columns: list[int]) -> Background:
        return Background({at: self._profiles[at] for at in columns}, self._joint)

    def _contrast(self, what_ifs: WhatIfs, decision: Decisions) -> Floats:
        return self._attribution.contrast(
            what_ifs.values, what_ifs.outcome, decision.positions[0, : self._snapshot.k]
        )

    def _movable(
        self, ranked: list[int], outcome: float, kept: set[str], *, private: bool
    ) -> tuple[dict[int, Profile], str]:
        """The columns that a change may alter, and the sentence for when it finds none."""
        if outcome == self._snapshot.manifest.policy.favourable:
            return {}, "changes_not_needed"
        offered = set(self._statistics.changeable if private else self._snapshot.cases.names)
        offered -= {
            self._columns[at].name
            for slots in self._joint.values()
            for at in slots[:2]
            if at < len(self._columns)
        }
        if not (free := offered - kept):
            return {}, "changes_fixed" if offered else "changes_not_offered"
        movable = [
            at
            for at in ranked
            if self._columns[at].name in free and (self._profiles[at].trend or self._profiles[at].levels)
        ]
        return {at: self._profiles[at] for at in movable[:MOST_COLUMNS]}, "changes_not_found"

    def _reason(
        self, reason: Chosen, what_ifs: WhatIfs, given: dict[str, Any], words: Wording
    ) -> dict[str, Any]:
        at, name, value = reason.column, self._names[reason.column], what_ifs.case[reason.column]
        if at in self._joint:
            own, more = self._joint_reason(reason, what_ifs, given, words)
        else:
            own = self._columns[at].show(value)
            own = given[name] if own is None else own  # a category that was never seen
            more = {"text": words.reason(reason, value, what_ifs.outcome)}
        code = self._statistics.codes.get(name)
        return (
            {"column": name, "value": own, "effect": reason.effect} | more | ({"code": code} if code else {})
        )

    def _joint_reason(
        self, reason: Chosen, what_ifs: WhatIfs, given: dict[str, Any], words: Wording
    ) -> tuple[Any, dict[str, Any]]:
        """For a text, a vector or a place: its value, and the reason's further fields."""
        snapshot, at, values = self._snapshot, reason.column, what_ifs.values
        near: Ints = snapshot.neighbors(
            values, min(snapshot.k + _SPARE_ROWS, snapshot.rows.count), threads=1
        )[1][0]
        detail, more = "", {}
        if place := self._places.get(at):
            both = values[0, self._joint[at]]
            own = None if np.isnan(both).any() else both.tolist()
            if own and (around := kilometres_around(snapshot, place, values, near)):
                detail = words.kilometres(around)
        elif (own := given[self._names[at]]) and (
            named := telling_words(snapshot, at, text_of(own), near[: snapshot.k])
        ):
            detail, more = words.words(named), {"words": named}
        return own, {
            "text": words.whole_reason(reason, what_ifs.outcome, detail, missing=own is None),
            **more,
        }

    def _change(self, edit: Edit, what_ifs: WhatIfs, words: Wording) -> dict[str, Any]:
        outcome = what_ifs[edit].outcome
        return {
            "features": {self._columns[at].name: self._columns[at].show(value) for at, value in edit},
            "prediction": self._classes[int(outcome)] if self._classes else words.figure(outcome),
            "text": words.change(edit, what_ifs.case, outcome),
        }

    def _interval(self, decision: Decisions, *, private: bool) -> list[float]:
        outcome = float(decision.vote.outcomes[0])
        if decision.intervals is None:
            low, high = self._statistics.conformal.interval(outcome)
            low = max(low, 0.0) if self._rounding.positive else low
        else:
            low, high = decision.intervals[0].tolist()
        return self._rounding.widened(low, high, outcome) if private else [low, high]

    def _written(self, decision: Decisions, neighbors: int | None = None) -> dict[str, Any]:
        return cast(dict[str, Any], orjson.loads(self._writer.write_as_listed(decision, neighbors)))

    def _with_counterexample(self, values: Floats, decision: Decisions) -> Decisions:
        """If all the neighbours are of the class predicted, the nearest row of another follows them."""
        result, outcome = decision.vote, float(decision.vote.outcomes[0])
        if not self._classes or np.count_nonzero(self._snapshot.targets[decision.positions] != outcome):
            return decision
        if not (other := self._attribution.nearest_other(values, outcome)):
            return decision
        return decision._replace(
            distances=np.concatenate([decision.distances, [[other[0]]]], axis=1),
            positions=np.concatenate([decision.positions, [[other[1]]]], axis=1),
            vote=result._replace(weights=np.concatenate([result.weights, [[0.0]]], axis=1)),
        )

    def _add_adjustments(
        self, rows: list[dict[str, Any]], values: Floats, decision: Decisions, words: Wording
    ) -> str:
        """Give each adjusted neighbour its `adjustments`. Returns a sentence on the nearest one's."""
        snapshot, adjusted = self._snapshot, decision.vote.adjusted
        if snapshot.adjustments is None or adjusted is None:
            return ""
        positions = decision.positions[0, : len(rows)]
        totals = adjusted[0] - snapshot.targets[positions]
        parts = snapshot.adjustments.by_column(values, snapshot.values[positions], totals, len(self._columns))
        for row, own in zip(rows, parts[:, list(self._names)].tolist(), strict=True):
            row["adjustments"] = dict(zip(self._names.values(), own, strict=True))
        return " " + words.adjustment(rows[0], parts[0])

    def _with_attribution(
        self, rows: list[dict[str, Any]], values: Floats, decision: Decisions
    ) -> list[dict[str, Any]]:
        snapshot, positions = self._snapshot, decision.positions[0, : len(rows)]
        shares = self._attribution.shares(values, positions)
        names = list(self._names.values())
        for row, own in zip(rows, shares[:, list(self._names)].tolist(), strict=True):
            row["gaps"] = dict(zip(names, own, strict=True))
        for place in self._places.values():
            for row, km in zip(
                rows, place.kilometres(values, snapshot.values[positions]).tolist(), strict=True
            ):
                row.setdefault("km", {})[place.name] = None if math.isnan(km) else km
        return rows


def _echo(column: Column, value: float, features: Mapping[str, Any]) -> Any:
    """The cell as JSON that reads back as the same value."""
    cell = features[column.name]
    cell = cell.item() if isinstance(cell, np.generic) and not isinstance(cell, np.datetime64) else cell
    if math.isnan(value):
        return None
    if isinstance(column, Vector):
        return cast(Floats, column.clean(cell)).tolist()
    if isinstance(cell, str | float) or (isinstance(cell, int) and abs(cell) < 2**63):
        return cell
    return value if column.numeric else str(cell)
