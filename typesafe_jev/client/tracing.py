"""OpenTelemetry spans: one for a call, and a child for each request that it sends.

Attributes follow OpenTelemetry's generative AI names and OpenInference's. They hold names, ids and counts.
An error is given by its class alone, because its message can quote the caller's text.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..answers import Usage

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer


class CallTrace:
    """The span of one call. Its parent is whichever span is current where the call is made."""

    def __init__(self, tracer: "Tracer", method: str, provider: str, model: str) -> None:
        from opentelemetry.trace import SpanKind

        self._tracer = tracer
        name, attributes = _named(provider, model)
        self.span = tracer.start_span(
            name, kind=SpanKind.CLIENT, attributes={**attributes, "typesafe_jev.method": method}
        )

    @contextmanager
    def request(self, attempt: int, provider: str, model: str) -> Iterator["Span"]:
        """Open the span of one request. It is the current span, so an instrumented httpx nests under it."""
        from opentelemetry.trace import SpanKind, set_span_in_context

        name, attributes = _named(provider, model)
        with self._tracer.start_as_current_span(
            name,
            context=set_span_in_context(self.span),
            kind=SpanKind.CLIENT,
            attributes={**attributes, "typesafe_jev.attempt": attempt},
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            yield span

    def end(self, usage: Usage, error: str | None) -> None:
        """End the call's span, with the call's total usage.

        The totals get attribute names of their own. A tracing backend adds up the standard names over all
        spans, and would count each token twice.
        """
        describe(self.span, error=error)
        self.span.set_attributes(
            {
                "gen_ai.aggregated_usage.input_tokens": usage.input_tokens,
                "gen_ai.aggregated_usage.output_tokens": usage.output_tokens,
                "typesafe_jev.aggregated_cost": usage.cost,
            }
        )
        self.span.end()


def _named(provider: str, model: str) -> tuple[str, dict[str, str]]:
    """Return a span's name and its first attributes. `model` is empty only when listing models."""
    if not model:
        return "list models", {"gen_ai.provider.name": provider}
    # The operation name "decide" is common practice, and is not yet an OpenTelemetry standard.
    return f"decide {model}", {
        "gen_ai.operation.name": "decide",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model,
        "openinference.span.kind": "DECISION",
        "decision.system": "typesafe",
        "decision.provider": provider,
        "decision.model_name": model,
        "decision.request.model_name": model,
    }


def describe(
    span: "Span",
    *,
    model: str | None = None,
    request_id: str | None = None,
    status: int | None = None,
    usage: Usage | None = None,
    error: str | None = None,
) -> None:
    """Record how a call or a request ended. Only a request's span is given `usage`."""
    from opentelemetry.trace import StatusCode

    attributes: dict[str, str | int | float | None] = {
        "gen_ai.response.model": model,
        "decision.model_name": model,
        "decision.response.model_name": model,
        "gen_ai.response.id": request_id,
        "http.response.status_code": status,
        "error.type": error,
    }
    if usage is not None:
        attributes |= {
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "decision.token_count.input": usage.input_tokens,
            "decision.token_count.output": usage.output_tokens,
            "typesafe_jev.cost": usage.cost,
        }
    span.set_attributes({name: value for name, value in attributes.items() if value is not None})
    if error:
        span.set_status(StatusCode.ERROR, error)
