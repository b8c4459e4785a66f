"""`likewise evaluate`."""

from typing import Annotated, Any

from likewise.cli import arguments as arg
from likewise.cli.arguments import option
from likewise.cli.group_table import show_comparisons
from likewise.cli.printing import say, show_json, show_scores
from likewise.cli.scoring import LeaveSelfOut, scoring_of
from likewise.errors import quote


@arg.takes(arg.READ_OPTIONS)
def evaluate(
    model: arg.ModelPath,
    data: arg.Data,
    target: Annotated[
        str | None, option("The column of labels, if not named as in training.", "COLUMN")
    ] = None,
    leave_self_out: LeaveSelfOut = False,
    *,
    as_json: arg.AsJson = False,
    **options: Any,
) -> None:
    """Score a model against a labelled file, and compare its audit groups."""
    from likewise.evaluation import evaluate as evaluate_file

    with scoring_of(model, data, options, leave_self_out=leave_self_out) as scoring:
        scores, unknown, groups, uncompared = evaluate_file(scoring, target)
    if scores.rows < scoring.rows:
        say(f"Notice: {scoring.rows - scores.rows:,} rows have no label and are not scored.")
    if unknown:
        say(f"Notice: {unknown:,} rows have a label that the model does not know; they count as wrong.")
    for name in uncompared:
        say(f"Notice: Groups are not compared by {quote(name)}: the table lacks it, or has too few rows.")
    if as_json:
        classes = scoring.model.manifest.target.classes
        show_json(
            scores.measures
            | scores.model_dump()
            | {"classes": classes, "training_rows": scoring.training_rows, "groups": groups}
        )
    else:
        show_scores(scores, "rows", confusion=True)
        show_comparisons(groups)
