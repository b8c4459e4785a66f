import gzip
import json

from conftest import CASE

PACKED = {"content-encoding": "gzip"}


def test_a_gzip_body_is_read_and_counts_unpacked(serve, customers_model, customers_file):
    http = serve(customers_model, env={"LIKEWISE_MAX_BODY_BYTES": "50000"}).http
    case = json.dumps({"features": CASE}).encode()
    table = ("/predict/batch", customers_file.read_bytes(), {"content-type": "text/csv"})
    for path, body, headers in [("/predict", case, {}), table]:
        plain = http.post(path, content=body, headers=headers).raise_for_status()
        assert http.post(path, content=gzip.compress(body), headers=headers | PACKED).json() == plain.json()
    for body, status in [
        (gzip.compress(case.ljust(50_000)), 200),
        (gzip.compress(case.ljust(50_001)), 413),
        (gzip.compress(case)[:-9], 400),
        (b"not packed", 400),
    ]:
        assert http.post("/predict", content=body, headers=PACKED).status_code == status
