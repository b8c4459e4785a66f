"""Run schemathesis against a live service's own OpenAPI, for 10,000 cases or more.

    python benchmarks/run.py --data FOLDER fuzz

The service has its key on and serves the bank table. Runs with successive seeds go on until there
have been enough cases. A 5xx, or an answer that breaks the schema, fails the suite.
"""

import re
import subprocess
import sys
import tempfile

from harness.cases import Case
from harness.processes import KEY, serving
from harness.suite import print_table, read_options, verdict

CHECKS = "not_a_server_error,response_schema_conformance,status_code_conformance,content_type_conformance"


def main() -> None:
    options = read_options(__doc__)
    wanted, examples = (1, 10) if options.quick else (10_000, 1000)
    cases = seeds = 0
    passed = True
    with serving("likewise", Case(options, "bank")) as server, tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {KEY}", "--checks", CHECKS, "--no-color"]
        command += ["--phases", "coverage,fuzzing", "--max-examples", str(examples)]
        while cases < wanted and passed:
            seeds += 1
            result = subprocess.run(
                [*command, f"--seed={seeds}"], capture_output=True, text=True, cwd=scratch
            )
            generated = re.search(r"(\d+) generated", result.stdout)
            cases += int(generated[1]) if generated else 0
            passed = bool(generated) and not result.returncode
    target = verdict("no 5xx, no answer that breaks the schema", passed)
    print_table("schemathesis", ["Cases", "Seeds", "Target"], [[f"{cases:,}", seeds, target]])
    if not passed:
        raise SystemExit(result.stdout + result.stderr)


if __name__ == "__main__":
    main()
