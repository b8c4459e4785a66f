"""One case, explained: the decision, the reasons for it, what would change it, and how sure it is."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, cast

import numpy as np
import orjson

from likewise.columns.base import Column
from likewise.columns.vector import Vector
from likewise.errors import InputError, quote, suggest
from likewise.explain.attribution import Attribution
from likewise.explain.column_profiles import rows_as_background
from likewise.explain.conformal import extended_k, extended_shares
from likewise.explain.counterfactuals import CounterfactualSearch
from likewise.explain.joint_columns import explained_names, joint_slots
from likewise.explain.rounding import PERSON_STEPS, rounded
from likewise.explain.schema import TIME_FORMAT, Audience
from likewise.explain.statistics import MOST_COLUMNS, Statistics, make_statistics
from likewise.explain.what_if import Edit, Effect, WhatIfs
from likewise.explain.wording import TIE, UNUSUAL, Wording
from likewise.native.arrays import Floats, Ints
from likewise.predict.answer_writer import AnswerWriter
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.predict.warnings import matches_warning
from likewise.results import Outcome
from likewise.validation import as_list

_MOST_REASONS = 4
_CELLS_SEARCHED = 1 << 27
_MATTERS = 0.1  # a swing in the outcome's share


class Explainer:
    """Holds nothing of a request, so threads may share one."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        stored = snapshot.manifest.statistics or make_statistics(snapshot)[0]
        self._statistics = statistics = Statistics.model_validate(stored)
        self._rounding = statistics.target_rounding
        self._attribution = Attribution(snapshot)
        self._writer = AnswerWriter(snapshot)
        self._columns = snapshot.manifest.columns
        self._classes = snapshot.manifest.target.classes
        self._names, self._joint = explained_names(snapshot.manifest), joint_slots(snapshot.manifest)
        self._profiles = dict(enumerate(statistics.profiles))
        self._profiles |= dict.fromkeys(self._joint, rows_as_background(snapshot.rows))
        self._places = {place.latitude: place for place in snapshot.manifest.places}
        # Every column is measured, unless the table is both wide and long.
        affordable = _CELLS_SEARCHED // (snapshot.rows.count * snapshot.space.width)
        self._measured = min(max(affordable, MOST_COLUMNS), 8 * MOST_COLUMNS)
        self._notable = max(statistics.conformal.usual_error, self._rounding.spread / 20)

    def explain(
        self,
        values: Floats,
        *,
        audience: Audience = "person",
        fixed: Sequence[str] = (),
        held: Sequence[str] = (),
        features: Mapping[str, Any] | None = None,
        on_decision: Callable[[Decisions], object] = lambda decision: None,
    ) -> dict[str, Any]:
        """The answer of `/explain`. `values` is (1, columns), read from the caller's `features`.

        The filter follows the `held` columns, so a change to one would be answered by other rows.
        """
        snapshot, statistics, private = self._snapshot, self._statistics, audience != "analyst"
        fixed = self._checked(fixed)
        words = Wording(snapshot, statistics, private=private)
        point = snapshot.space.transform(values)
        decision = snapshot.decide(values, reach=extended_k(snapshot), threads=1)
        positions, decision = decision.positions, snapshot.with_all_matches(decision)
        result = decision.vote
        outcome = float(result.outcomes[0])
        notable = max(self._notable, 2 * self._rounding.step(outcome, PERSON_STEPS))  # outlasts rounding
        what_ifs = WhatIfs(snapshot, values, result, notable)
        given = {
            column.name: _echo(column, value, features)
            for column, value in zip(self._columns, what_ifs.case, strict=True)
        }

        contrast = self._attribution.contrast(point, outcome, positions[0, : snapshot.k])
        ranked = sorted(statistics.active_columns, key=lambda at: -contrast[at])
        effects = what_ifs.effects({at: self._profiles[at] for at in ranked[: self._measured]})
        reasons = []
        for at, effect in self._leading(effects, contrast, private=private):
            name, value = self._names[at], what_ifs.case[at]
            if at in self._joint:
                own = self._joint_cell(at, values, given)
                text = words.joint_reason(at, own, words.effect(effect, outcome), values, positions[0])
            else:
                text = words.reason(at, value, effect, outcome, snapshot.values[positions[0], at])
                own = None if math.isnan(value) else self._columns[at].show(value)
                own = given[name] if own is None and not math.isnan(value) else own
            reasons.append({"column": name, "value": own, "effect": effect, "text": text})

        free = {*(statistics.changeable if private else snapshot.cases.names)}.difference(fixed, held)
        free -= {self._columns[at].name for at in self._joint}
        movable = [at for at in ranked if self._columns[at].name in free][:MOST_COLUMNS]
        unlike = self._attribution.unlike_neighbors(point, positions[0], what_ifs.differs, movable)
        profiles = {at: statistics.profiles[at] for at in movable}
        edits = CounterfactualSearch(what_ifs, profiles, private=private).find(unlike)
        changes = [self._change(edit, what_ifs, words) for edit in edits]
        plausible, doubts = self._plausible(decision, positions, words, private=private)
        causes = [TIE] * bool(result.ties[0]) + doubts + [UNUSUAL] * what_ifs.own.unusual
        flags = {at: flag for at, flag in enumerate(decision.flags[0].tolist()) if flag}
        matters = {at: self._matters(at, effects) for at in flags}
        warnings = [*snapshot.notes, *causes]
        warnings += [words.cell_warning(at, flags[at], matters=matters[at]) for at in flags]
        most_matches, too_many = matches_warning(snapshot.manifest.settings, snapshot.k)
        warnings += [too_many] * bool(result.matches[0] > most_matches and not private)

        written = self._written(self.rounded(decision) if private else decision, 0 if private else None)
        answer: dict[str, Any] = {
            name: each for name, each in written.items() if name in Outcome.__annotations__
        } | {
            "summary": words.summary(result, positions[0]),
            "reasons": reasons,
            "changes": changes,
            "changes_note": words.changes_note(searched=bool(free), found=bool(changes)),
            "plausible": plausible,
            "review": bool(causes) or any(matters.values()),
            "warnings": warnings,
        }
        if not private:
            answer["neighbors"] = self._with_attribution(written["neighbors"], values, decision)
            answer["summary"] += self._add_adjustments(answer["neighbors"], values, decision, words)
            answer["counterexample"] = self._counterexample(values, decision)
        on_decision(decision)
        return answer | {
            "model": written["model"],
            "features": given,
            "audience": audience,
            "fixed": fixed,
            "time": datetime.now(UTC).strftime(TIME_FORMAT),
        }

    def rounded(self, decisions: Decisions) -> Decisions:
        """Decisions as a person gets them."""
        return rounded(decisions, self._rounding)

    def _checked(self, fixed: Sequence[str]) -> list[str]:
        manifest, names = self._snapshot.manifest, self._snapshot.cases.names
        known = {*names, *manifest.left_out, *self._names.values()}
        for name in as_list(fixed):
            if not isinstance(name, str) or name not in known:
                problem = f"fixed names {quote(name)}, which is not a column of this model."
                raise InputError(problem + suggest(str(name), names), "fixed")
        return list(dict.fromkeys(as_list(fixed)))

    def _joint_cell(self, at: int, values: Floats, given: dict[str, Any]) -> Any:
        if at not in self._places:
            return given[self._names[at]]
        both = values[0, self._joint[at]]
        return None if np.isnan(both).any() else both.tolist()

    def _prediction(self, outcome: float, words: Wording) -> Any:
        return self._classes[int(outcome)] if self._classes else words.figure(outcome)

    def _leading(
        self, effects: dict[int, Effect], contrast: Floats, *, private: bool
    ) -> list[tuple[int, float]]:
        """The columns that did most for the outcome, with their effects as the audience gets them."""
        sizes = {at: effect.size for at, effect in effects.items()}
        if self._classes:
            told = {at: round(size, 2 if private else 4) + 0.0 for at, size in sizes.items()}
        else:
            least, digits = self._rounding.spread / (200 if private else 1e6), 2 if private else 6
            told = {
                at: float(f"{size:.{digits}g}") if abs(size) > least else 0.0 for at, size in sizes.items()
            }
            sizes = {at: abs(size) for at, size in sizes.items()}
        order = sorted(sizes, key=lambda at: (-round(sizes[at], 12), -contrast[at]))
        # Where columns back each other up, none has an effect alone; those that set the case apart are named.
        leading = (
            [at for at in order if told[at] and sizes[at] > 0]
            or [at for at in order if not told[at] and contrast[at] > 0]
            or order[:1]
        )
        return [(at, told[at]) for at in leading[:_MOST_REASONS]]

    def _change(self, edit: Edit, what_ifs: WhatIfs, words: Wording) -> dict[str, Any]:
        outcome = what_ifs.tried[edit].outcome
        return {
            "features": {self._columns[at].name: self._columns[at].show(value) for at, value in edit},
            "prediction": self._prediction(outcome, words),
            "text": words.change(edit, what_ifs.case, outcome),
        }

    def _plausible(
        self, decision: Decisions, positions: Ints, words: Wording, *, private: bool
    ) -> tuple[list[Any], list[str]]:
        """The plausible outcomes, and the warning if they are not just the answer."""
        conformal, result = self._statistics.conformal, decision.vote
        outcome = float(result.outcomes[0])
        if not self._classes:
            if decision.intervals is None:
                low, high = conformal.interval(outcome)
                low = max(low, 0.0) if self._rounding.positive else low
            else:
                low, high = decision.intervals[0].tolist()
            return self._rounding.widened(low, high, outcome) if private else [low, high], []
        extended = extended_shares(self._snapshot, positions)
        kept = np.flatnonzero(conformal.classes(result.shares, extended)).tolist()
        return [self._classes[at] for at in kept], [] if kept == [outcome] else [words.doubt(kept, outcome)]

    def _matters(self, at: int, effects: dict[int, Effect]) -> bool:
        enough = _MATTERS if self._classes else self._notable
        at = next((lead for lead, place in self._places.items() if place.longitude == at), at)
        return at in self._statistics.influential_columns or (at in effects and effects[at].swing >= enough)

    def _written(self, decision: Decisions, neighbors: int | None = None) -> dict[str, Any]:
        return dict(orjson.loads(self._writer.write_as_listed(decision, neighbors)))

    def _counterexample(self, values: Floats, decision: Decisions) -> dict[str, Any] | None:
        result = decision.vote
        other = self._attribution.nearest_other(values, float(result.outcomes[0])) if self._classes else None
        if not other:
            return None
        weight = result.weights[0, decision.positions[0, : result.weights.shape[1]] == other[1]].sum()
        alone = decision._replace(
            distances=np.array([[other[0]]]),
            positions=np.array([[other[1]]]),
            vote=result._replace(weights=np.array([[weight]])),
        )
        return self._with_attribution(self._written(alone)["neighbors"], values, alone)[0]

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
        for row, own in zip(rows, shares[:, list(self._names)].tolist(), strict=True):
            row["gaps"] = dict(zip(self._names.values(), own, strict=True))
        for place in self._places.values():
            for row, km in zip(
                rows, place.kilometres(values, snapshot.values[positions]).tolist(), strict=True
            ):
                row.setdefault("km", {})[place.name] = None if math.isnan(km) else km
        return rows


def _echo(column: Column, value: float, features: Mapping[str, Any] | None) -> Any:
    """The cell as JSON that reads back as the same value."""
    if features is None:
        unseen = not column.ordered and value == len(column.categories)
        return "(a value not seen in training)" if unseen else column.show(value)
    cell = features[column.name]
    cell = cell.item() if isinstance(cell, np.generic) and not isinstance(cell, np.datetime64) else cell
    if math.isnan(value):
        return None
    if isinstance(column, Vector):
        return cast(Floats, column.clean(cell)).tolist()
    if isinstance(cell, str | float) or (isinstance(cell, int) and abs(cell) < 2**63):
        return cell
    return value if column.numeric else str(cell)
