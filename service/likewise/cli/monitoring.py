"""The commands on the decision log: outcomes, monitor, and decisions list, show and erase."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from likewise.cli import arguments as arg
from likewise.cli.group_table import show_comparisons
from likewise.cli.printing import figure, say, show, show_json, show_table
from likewise.cli.rows import counted, open_folder, purge_erased
from likewise.errors import ModelError, quote

if TYPE_CHECKING:
    from likewise.model import Model
    from likewise.monitoring.outcomes import RowChange
    from likewise.storage.decision_log import DecisionLog
    from likewise.storage.row_log import Receipts, RowLog

decisions = typer.Typer(
    help="List, show and erase logged decisions.", no_args_is_help=True, rich_markup_mode=None
)

_MOST_NAMED = 10


class _Folder(NamedTuple):
    model: "Model"
    rows: "RowLog"
    log: "DecisionLog"

    def write_rows(self, change: "RowChange") -> "Receipts":
        self.model.snapshot, receipts = change(self.rows, self.model.snapshot)
        return receipts


@arg.takes(arg.READ_OPTIONS)
def outcomes(
    folder: arg.Folder,
    data: arg.Data,
    id: Annotated[
        str | None, arg.option("The column of ids.  [default: decision, the model's --id, or id]", "COLUMN")
    ] = None,
    target: Annotated[
        str | None,
        arg.option("The column of outcomes.  [default: the model's target, label or outcome]", "COLUMN"),
    ] = None,
    learn: Annotated[bool, arg.flag("--learn", "Also add each case as a row.")] = False,
    *,
    as_json: arg.AsJson = False,
    **options: Any,
) -> None:
    """Record what really happened. Each id's outcome goes to its latest decision."""
    from likewise.monitoring.outcome_files import join_outcomes, read_outcomes
    from likewise.tables.options import ReadOptions
    from likewise.tables.sources import open_source

    with _opened(folder) as opened:
        source = open_source(data, ReadOptions.checked(**options))
        table = read_outcomes(source, opened.model.manifest, id, target)
        joined = join_outcomes(opened.log, table, opened.write_rows, learn=learn)
    for notice in source.notices:
        say(notice)
    unmatched = joined["unmatched"]
    if as_json:
        show_json(joined)
    else:
        recorded, corrected, unchanged = (joined[key] for key in ("recorded", "corrected", "unchanged"))
        show(f"Recorded {counted(recorded, 'outcome')}, corrected {corrected:,}, had {unchanged:,} already.")
        if joined["rows"]:
            show(f"Learnt or corrected {counted(joined['rows'], 'row')}.")
        if joined["blank"]:
            show(f"Passed over {counted(joined['blank'], 'row')} without an id or an outcome.")
        if unmatched:
            named = ", ".join(map(quote, unmatched[:_MOST_NAMED]))
            more = " and more; --json lists all" * (len(unmatched) > _MOST_NAMED)
            show(f"No decision matches {counted(len(unmatched), 'id')}: {named}{more}.")
    if unmatched and len(unmatched) == len(table.outcomes):
        raise ModelError("No id of the table has a decision. Is --id the right column?")


def monitor(folder: arg.Folder, as_json: arg.AsJson = False) -> None:
    """Score logged decisions by their outcomes: by month, version and audit group."""
    from likewise.monitoring import scores

    with _opened(folder) as opened:
        result = scores.monitor(opened.log, opened.model.manifest)
    if as_json:
        return show_json(result)
    lines = [("Held out", result["expected"]), ("All", result["overall"]), ("Latest", result["recent"])]
    lines += [(each["month"], each) for each in result["months"]]
    lines += [(f"Version {each['version']}", each) for each in result["versions"]]
    lines += [
        (f"{comparison['column']}: {group['group']}", group["scores"])
        for comparison in result["groups"]
        for group in comparison["groups"]
    ]
    keys = ["decisions", "outcomes", "score", "error", "cost", "calibration"]
    titles = ["Decisions", "Outcomes", result["measure"], "Std. error", "Cost", "Calibration gap"]
    show_table(["", *titles], [[name, *(_cell(own.get(key)) for key in keys)] for name, own in lines])
    if not result["overall"]["outcomes"]:
        show("No decision has an outcome yet. Add them with `likewise outcomes`.")
    if result["fallen"]:
        show("The latest outcomes are clearly worse than the held-out rows promised. Consider retraining.")
    show_comparisons(result["groups"])


@decisions.command("list")
def list_decisions(
    folder: arg.Folder,
    id: Annotated[str | None, arg.option("Only those on this case.", "ID")] = None,
    review: Annotated[
        bool | None, arg.flag("--review/--no-review", "Only those sent to review, or not.")
    ] = None,
    outcome: Annotated[
        bool | None, arg.flag("--outcome/--no-outcome", "Only those with an outcome, or without.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most to list.")] = 20,
    after: Annotated[str | None, arg.option("Go on from an earlier list.", "NEXT")] = None,
    as_json: arg.AsJson = False,
) -> None:
    """List decisions, newest first."""
    from likewise.monitoring import records

    with _opened(folder) as opened:
        page = records.list_decisions(opened.log, limit, after, id=id, review=review, has_outcome=outcome)
    if as_json:
        return show_json(page)
    rows = [
        [
            each["decision"],
            each["time"],
            *map(_cell, (each["id"], each["prediction"])),
            "yes" * each["review"],
            _cell(each["outcome"] and each["outcome"]["label"]),
        ]
        for each in page["decisions"]
    ]
    show_table(["Decision", "Time", "Id", "Prediction", "Review", "Outcome"], rows)
    if page["next"]:
        say(f"There are more: --after {page['next']}")


@decisions.command("show")
def show_decision(
    folder: arg.Folder,
    decision: Annotated[str, typer.Argument(help="The `decision` of an answer.")],
    html: Annotated[bool, arg.flag("--html", "Print the notice as a web page.")] = False,
    as_json: Annotated[bool, arg.flag("--json", "Print the record as JSON.")] = False,
) -> None:
    """Print a decision's notice, as it was issued."""
    from likewise.monitoring.records import full_record, notice_of

    with _opened(folder) as (model, rows, log):
        if as_json:
            show_json(full_record(log, decision, rows, model.snapshot))
        elif html:
            sys.stdout.write(notice_of(log, decision, rows, model.answerer)["html"])
        else:
            show(notice_of(log, decision, rows, model.answerer)["text"])


@decisions.command("erase")
def erase(
    folder: arg.Folder,
    ids: Annotated[list[str], typer.Argument(help="The ids of the cases.")],
    as_json: arg.AsJson = False,
) -> None:
    """Erase the decisions on these ids, and erase and purge the rows learnt from them."""
    from likewise.monitoring.outcomes import erase_decisions

    with _opened(folder) as opened:
        log = opened.log
        result = erase_decisions(
            log, lambda: [each for id in set(ids) for each in log.all(id=id)], opened.write_rows
        )
    if result["rows"]:
        purge_erased(opened.rows.root)
    if as_json:
        return show_json(result)
    show(f"Erased {counted(result['erased'], 'decision')} and {counted(len(result['rows']), 'learnt row')}.")


@contextmanager
def _opened(folder: Path) -> Iterator[_Folder]:
    from likewise.storage.decision_log import DecisionLog

    model = open_folder(folder)
    assert model.row_log  # as any folder has
    with closing(DecisionLog.beside(model.row_log)) as log:
        if not log.exists():
            raise ModelError(f"No decision of {folder} is logged. Serve it with --log-decisions.")
        yield _Folder(model, model.row_log, log)


def _cell(value: Any) -> str:
    return "" if value is None else figure(value) if isinstance(value, float) else str(value)
