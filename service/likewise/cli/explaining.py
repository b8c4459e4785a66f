"""`likewise explain`."""

import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likewise.cli import arguments as arg
from likewise.cli.arguments import flag, option
from likewise.cli.printing import say, show, show_json
from likewise.errors import InputError, ModelError, OptionError, quote

if TYPE_CHECKING:
    from likewise.model import Model


def explain(
    model: arg.ModelPath,
    file: Annotated[Path, typer.Argument(help="JSON: a request, or a saved /explain answer to replay.")],
    audience: Annotated[str | None, option("Overrides the file's.", "person|analyst")] = None,
    html: Annotated[bool, flag("--html", "Print the one-page notice as HTML.")] = False,
    as_json: arg.AsJson = False,
) -> None:
    """Explain one case. A saved answer is replayed against the version and rows that gave it."""
    from likewise.explain.notice import notice_html, notice_text
    from likewise.model import load

    try:
        case = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {file} as JSON: {error}.") from None
    if not isinstance(case, dict) or not isinstance(case.get("features"), dict):
        raise InputError(f'{file} must hold {{"features": {{"column": value, ...}}}}.')
    if "prediction" not in case and (
        unknown := case.keys() - {"features", "audience", "fixed", "where", "k", "model", "id"}
    ):
        raise InputError(f"{file} has the unknown field {quote(unknown.pop())}.")
    saved = case["model"] if isinstance(case.get("model"), dict) else {}
    version, revision = saved.get("version"), saved.get("revision", 0 if "prediction" in case else None)
    if revision is not None and (type(revision) is not int or revision < 0):
        raise InputError(f"The revision in {file} must be a whole number, not {quote(revision)}.")
    loaded, changed = _as_it_was(model, str(version), revision) if version else (load(model), False)
    reader: Any = audience or case.get("audience", "person")
    answer = loaded.explain(
        case["features"],
        audience=reader,
        fixed=case.get("fixed", []),
        where=case.get("where"),
        k=case.get("k"),
    )
    if version:
        same = all(_agree(case[part], answer.get(part)) for part in ("prediction", "votes") if part in case)
        outcome = "the same outcome" if same else "an outcome that DIFFERS from the saved one"
        at = f" at revision {loaded.snapshot.revision}" * bool(revision)
        say(f"Replayed against version {version}{at}: {outcome}.")
        if changed and not same:
            say(
                "Rows have changed since. Any that were erased are left out, and one of those may have "
                "voted, or been the only row to share a value with this case."
            )
        answer["time"] = str(case.get("time", answer["time"]))
    answer |= {key: case[key] for key in ("id", "decision") if isinstance(case.get(key), str | int)}
    if as_json:
        show_json(answer)
    else:
        show((notice_html if html else notice_text)(answer, loaded.manifest))


def labels(
    model: Annotated[
        Path | None,
        typer.Argument(help="A model folder, whose columns and present labels are then included."),
    ] = None,
    template: Annotated[
        str | None, option("Print the notice's built-in template instead.", "html|text")
    ] = None,
) -> None:
    """Print a labels file to start from, with every sentence that a notice can hold."""
    from likewise.explain.labels_file import starting_file
    from likewise.explain.notice import built_in_template
    from likewise.model import load

    if template not in (None, "html", "text"):
        raise OptionError(f"--template must be html or text, not {quote(template)}.")
    if template:
        text = built_in_template(html=template == "html")
    else:
        text = starting_file(load(model, changes=False).manifest if model else None)
    sys.stdout.buffer.write(text.encode())  # these files are UTF-8, whatever the terminal is


def _agree(saved: Any, replayed: Any) -> bool:
    """A purge redraws curves, which moves the last digits of a vote."""
    if isinstance(saved, dict) and isinstance(replayed, dict):
        return saved.keys() == replayed.keys() and all(_agree(saved[key], replayed[key]) for key in saved)
    if isinstance(saved, float) and isinstance(replayed, float):
        return math.isclose(saved, replayed, rel_tol=1e-10)
    return bool(saved == replayed)


def _as_it_was(path: Path, version: str, revision: int | None) -> tuple["Model", bool]:
    """A version at a revision, less erased rows, and whether there are later changes."""
    from likewise.model import load
    from likewise.storage import folder
    from likewise.storage.row_log import RowLog

    if (path / folder.CURRENT).exists():
        path = folder.find_version(path, version)
    model = load(path, changes=False)
    log = RowLog.of(path.parent if path.name == folder.PIPELINE and model.manifest.files else path)
    if model.version != version:
        raise ModelError(
            f"The saved answer is from version {version}, but {path} is version {model.version}."
        )
    snapshot = log.catch_up(model.snapshot, until=revision) if log else model.snapshot
    if revision is not None and snapshot.revision < revision:
        raise ModelError(
            f"The saved answer is from revision {revision}, but the rows of {path} end at revision "
            f"{snapshot.revision}. Use the database that the service used."
        )
    return model.with_snapshot(snapshot), log is not None and log.revision() > snapshot.revision
