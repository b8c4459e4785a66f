"""The commands that serve: serve and demo."""

import shlex
import tempfile
from pathlib import Path
from typing import Annotated

import orjson
import typer

from likewise.cli.arguments import flag, given, option
from likewise.cli.printing import progress_bar, say, show

Host = Annotated[str | None, option("The address to listen on.  [default: 127.0.0.1]")]
Port = Annotated[int | None, option("The port; 0 picks a free one.  [default: 8000]")]
NoAuth = Annotated[bool | None, flag("--no-auth", "Serve training rows beyond loopback without a key.")]
AllowedHost = Annotated[
    list[str] | None, option("A Host header to accept without a key. Repeatable.", "NAME")
]


def serve(
    model: Annotated[
        Path, typer.Argument(envvar="LIKEWISE_MODEL", help="A model folder, one version, or a .joblib file.")
    ],
    host: Host = None,
    port: Port = None,
    workers: Annotated[int | None, option("Processes, which share the rows.  [default: 1]")] = None,
    no_auth: NoAuth = None,
    allowed_host: AllowedHost = None,
    cors_origin: Annotated[
        list[str] | None, option("An origin whose pages may call. Repeatable.", "URL")
    ] = None,
    root_path: Annotated[
        str | None, option("The path under which a proxy offers the service.", "/PATH")
    ] = None,
    access_log: Annotated[bool | None, flag("--access-log", "Log every request, without its values.")] = None,
    log_decisions: Annotated[
        bool | None, flag("--log-decisions", "Store each decision before it is sent.")
    ] = None,
    keep_days: Annotated[
        float | None, option("Erase logged decisions at this age.  [default: never]", "N")
    ] = None,
    max_body_bytes: Annotated[int | None, option("The largest request.  [default: 16777216]")] = None,
    max_rows: Annotated[int | None, option("The most rows in a request.  [default: 10000]")] = None,
    max_large_requests: Annotated[
        int | None, option("Large requests at work in a worker.  [default: 32]")
    ] = None,
    max_explanations: Annotated[
        int | None, option("Explanations at work or waiting in a worker.  [default: 64]")
    ] = None,
    body_timeout: Annotated[
        float | None, option("Seconds allowed for a body to arrive.  [default: 30]")
    ] = None,
) -> None:
    """Answer over HTTP. Each option is also a LIKEWISE_* variable; the key is LIKEWISE_API_KEY."""
    options = given(locals(), "model")
    from likewise.server import run
    from likewise.server.settings import ServiceSettings

    run.serve(model, ServiceSettings.checked(**options), lambda url: show(f"Serving {model} at {url}/"))


def demo(
    host: Host = None, port: Port = None, no_auth: NoAuth = None, allowed_host: AllowedHost = None
) -> None:
    """Train on scikit-learn's wine table and serve it."""
    options = given(locals())
    from likewise.cli.demo_model import demo_case, train_demo
    from likewise.server import run
    from likewise.server.settings import ServiceSettings

    # The wine table is public, so the demo needs no key on any address.
    exposed = ServiceSettings.checked(**options | {"no_auth": True})
    case = orjson.dumps({"features": demo_case()}).decode()
    key = ' -H "Authorization: Bearer $LIKEWISE_API_KEY"' if exposed.read_keys()[0] else ""

    def announce(url: str) -> None:
        show(f"Open {url}/ or ask from another terminal:\n")
        show(f"curl {url}/predict{key} -d {shlex.quote(case)}\n")

    with tempfile.TemporaryDirectory(prefix="likewise-demo-") as scratch:
        say("Training on 178 wines. The first run also compiles the search, which takes a minute.")
        with progress_bar() as progress:
            train_demo(Path(scratch, "wine"), progress)
        run.serve(Path(scratch, "wine"), exposed, announce)
