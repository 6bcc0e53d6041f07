import httpx
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support import KEY, ONE, Script, reply
from typesafe_jev import InvalidRequestError, Limits, Text


@pytest.fixture
def tracer():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("test")
    tracer.finished = exporter.get_finished_spans
    return tracer


def test_a_call_has_a_span_under_the_callers_and_a_child_for_each_request(connect, tracer):
    client = connect(Script(httpx.Response(503), reply()), tracer=tracer)
    with tracer.start_as_current_span("caller"):
        client.ask("PRIVATE", ONE)
    failed, answered, call, caller = tracer.finished()
    assert failed.parent == answered.parent == call.context
    assert (call.parent, call.name, call.kind.name) == (caller.context, "decide jev-latest", "CLIENT")
    assert (failed.status.is_ok, failed.attributes["error.type"]) == (False, "ServerError")
    expected = {
        "gen_ai.operation.name": "decide",
        "gen_ai.provider.name": "typesafe",
        "gen_ai.request.model": "jev-latest",
        "gen_ai.response.model": "jev-1.14.0",
        "gen_ai.response.id": "req_1",
        "openinference.span.kind": "DECISION",
        "decision.system": "typesafe",
        "decision.provider": "typesafe",
        "decision.model_name": "jev-1.14.0",
        "decision.request.model_name": "jev-latest",
        "decision.response.model_name": "jev-1.14.0",
    }
    for span in answered, call:
        assert span.status.is_ok
        assert expected.items() <= span.attributes.items()
    counts = {
        "gen_ai.usage.input_tokens": 300,
        "gen_ai.usage.output_tokens": 20,
        "decision.token_count.input": 300,
        "decision.token_count.output": 20,
        "typesafe_jev.cost": client.usage.cost,
    }
    assert counts.items() <= answered.attributes.items()
    assert not counts.keys() & call.attributes.keys()


def stream(client):
    with client.stream_many(list("abc"), ONE) as results:
        list(results)


@pytest.mark.parametrize(
    "use",
    [
        lambda client: client.ask_many(list("abc"), ONE),
        lambda client: client.ask_repeated("x", ONE),
        lambda client: client.ask_split(Text("It is late. " * 300), ONE),
        lambda client: client.models(),
        stream,
    ],
)
def test_every_method_is_one_span_over_its_requests(connect, jev_mock, tracer, use):
    client = connect(jev_mock, tracer=tracer, limits=Limits(longest=500, total=800))
    use(client)
    *requests, call = tracer.finished()
    assert [one.parent for one in requests] == [call.context] * jev_mock.request_count
    added_up = sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in tracer.finished())
    assert added_up == call.attributes["gen_ai.aggregated_usage.input_tokens"] == client.usage.input_tokens


def test_spans_hold_no_content_even_from_an_error(connect, tracer):
    with pytest.raises(InvalidRequestError, match="PRIVATE"):
        connect(Script(httpx.Response(400, json={"detail": "PRIVATE"})), tracer=tracer).ask("PRIVATE", ONE)
    spans = tracer.finished()
    assert [span.status.description for span in spans] == ["InvalidRequestError"] * 2
    for secret in "PRIVATE", KEY, "Is it late":
        assert secret not in "".join(span.to_json() for span in spans)
