"""OpenTelemetry's FastAPI instrumentation traces /predict. The spans stay in memory."""

import json
import sys

from programs import CASE, ROOT, TOOLS, make_table, run

TRACED = """
import asyncio, json, sys, httpx, likewise
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

app, provider, spans = likewise.create_app(sys.argv[1]), TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(spans))
FastAPIInstrumentor.instrument_app(app, tracer_provider=provider)
http = httpx.AsyncClient(transport=httpx.ASGITransport(app))
for body in sys.argv[2:]:
    asyncio.run(http.post("http://localhost/predict", content=body))
print(json.dumps([json.loads(span.to_json()) for span in spans.get_finished_spans()]))
"""


def test_predict_gets_a_span_that_holds_no_value(train):
    bodies = [json.dumps({"features": CASE | cells}) for cells in ({"colour": "secret"}, {"width": "secret"})]
    env = {"PYTHONPATH": f"{TOOLS / 'telemetry'}:{ROOT / 'service'}"}
    printed = run(sys.executable, "-c", TRACED, train(make_table()), *bodies, env=env).stdout
    served = [span for span in json.loads(printed) if span["kind"] == "SpanKind.SERVER"]
    assert [span["name"] for span in served] == ["POST /predict"] * 2
    assert [span["attributes"]["http.status_code"] for span in served] == [200, 422]
    assert "secret" not in printed
