"""Time /explain against FastAPI giving SHAP values.

    python benchmarks/run.py --data FOLDER serving_explanations

The load is as in serving.py, but over 4 connections. Likewise runs its default model. The peer is
described in peers/shap_app.py, and the faster of its two libraries counts.
"""

from tempfile import NamedTemporaryFile

from harness.cases import Case, records
from harness.load import Load, Speed, in_turns, single
from harness.processes import serving
from harness.suite import figure, print_table, read_options, verdict

AUDIENCES, LIBRARIES = ("person", "analyst"), ("LightGBM", "CatBoost")


def measure(case: Case) -> dict[str, Speed]:
    rows = records(case.unseen(1000))
    with NamedTemporaryFile(suffix=".csv") as table:
        case.table[[*rows[0], "target"]].to_csv(table.name, index=False)
        with serving("likewise", case) as ours, serving("shap", case, PEER_TABLE=table.name) as peer:
            loads = {
                **{
                    each: Load(ours, [single(row, "/explain", audience=each) for row in rows], 4)
                    for each in AUDIENCES
                },
                **{
                    each: Load(peer, [single(row, f"/{each.lower()}") for row in rows], 4)
                    for each in LIBRARIES
                },
            }
            return in_turns(loads, quick=case.options.quick)


def line(case: Case) -> list[object]:
    speeds = measure(case)
    ratios = [speeds[each].rate / max(speeds[peer].rate for peer in LIBRARIES) for each in AUDIENCES]
    return [case, *speeds.values(), *(f"{figure(each)}x" for each in ratios), verdict("2x", min(ratios) >= 2)]


def main() -> None:
    options = read_options(__doc__)
    print_table(
        "`/explain`: requests a second (p99 in ms)",
        ["Model", *AUDIENCES, *LIBRARIES, *(f"{each}, ratio" for each in AUDIENCES), "Target"],
        [line(Case(options, table, tuned=True)) for table in ("wine", "adult")],
    )


if __name__ == "__main__":
    main()
