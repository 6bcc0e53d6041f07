"""The one table of what differs between hosts. It follows each host's documents, and none has been tried."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from ..limits import DOLLARS_PER_TOKEN, Limits
from .envelopes import ENVELOPES, Envelope

ProviderName: TypeAlias = Literal[
    "typesafe", "openrouter", "vercel", "cloudflare", "litellm", "databricks", "ollama", "llamacpp"
]
Place: TypeAlias = tuple[str, ...]
"""Where a reply holds something: `("header", name)`, or `("body", *keys)`."""

_SERVICE_MODEL = re.compile(r"jev-(\d+)\.(\d+)\.(\d+)")


@dataclass(frozen=True, kw_only=True)
class Provider:
    name: str
    url: str
    """The base URL. `{}` stands for the value of `url_variable`."""
    url_variable: str | None = None
    url_default: str | None = None
    """What `{}` is when that variable is not set."""
    key_variables: tuple[str, ...] = ()
    needs_key: bool = True
    latest: str | None = "jev-latest"
    """Its id for `jev-latest`, and so the default model."""
    version: str = "jev-{0}.{1}.{2}"
    """Its id for a version of Jev."""
    ids: Mapping[str, str] = field(default_factory=dict)
    """Exceptions to that pattern."""
    envelope: Envelope = ENVELOPES["typesafe"]
    path: str = ""
    """Added to the URL for this model."""
    models_query: str = ""
    limits: Limits | None = None
    price: float = DOLLARS_PER_TOKEN
    """Dollars for an input token, where a reply states no cost."""
    cost: tuple[Place, ...] = ()
    own_key_cost: Place | None = None
    """What the vendor bills beside `cost`, when the gateway called it with the user's own key."""
    request_id: tuple[Place, ...] = ()
    reads_images: bool = True
    """Whether images are known to reach the model in the service's `assets` field."""
    names_model: bool = True
    """False if a reply's `model` may be an internal id."""
    own_models: Mapping[str, "Provider"] = field(default_factory=dict)
    """Models of the host's own that behave otherwise."""

    def model_id(self, model: str) -> str:
        """The host's id for one of the service's names. Any other name is sent as it is."""
        if model == "jev-latest":
            return self.latest or model
        version = _SERVICE_MODEL.fullmatch(model)
        return self.ids.get(model) or (self.version.format(*version.groups()) if version else model)

    def serving(self, model: str) -> "Provider":
        return self.own_models.get(model, self)


_CLOUDFLARE = Provider(
    name="cloudflare",
    url="https://api.cloudflare.com/client/v4/accounts/{}/ai/run",
    url_variable="CLOUDFLARE_ACCOUNT_ID",
    key_variables=("CLOUDFLARE_API_TOKEN", "CLOUDFLARE_API_KEY"),
    latest="typesafe/jev-1.14.0",
    version="typesafe/jev-{0}.{1}.{2}",
    ids={"jev-1.13.0": "typesafe/jev"},
    envelope=ENVELOPES["cloudflare"],
    request_id=(("header", "cf-ai-req-id"), ("header", "cf-ray")),
    reads_images=False,
)
_CLEF = replace(
    _CLOUDFLARE,
    envelope=ENVELOPES["clef"],
    limits=Limits(longest=32_400, total=60_000, questions=64),
    price=0.24e-6,
)

PROVIDERS: dict[str, Provider] = {
    provider.name: provider
    for provider in (
        Provider(
            name="typesafe",
            url="{}",
            url_variable="TYPESAFE_BASE_URL",
            url_default="https://api.typesafe.ai",
            key_variables=("TYPESAFE_API_KEY",),
            request_id=(("header", "x-typesafe-request-id"),),
        ),
        Provider(
            name="openrouter",
            url="{}",
            url_variable="OPENROUTER_BASE_URL",
            url_default="https://openrouter.ai/api",
            key_variables=("OPENROUTER_API_KEY",),
            latest="~typesafe/jev-latest",
            version="typesafe/jev-{0}.{1}",
            models_query="output_modalities=decisions",
            cost=(("body", "usage", "cost"),),
            own_key_cost=("body", "usage", "cost_details", "upstream_inference_cost"),
            request_id=(("body", "id"),),
        ),
        Provider(
            name="vercel",
            url="https://ai-gateway.vercel.sh/typesafe",
            key_variables=("AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"),
            latest="typesafe-ai/jev",
            version="typesafe-ai/jev-{0}.{1}.{2}",
            limits=Limits(longest=31_400, total=31_700),
            cost=(("body", "provider_metadata", "gateway", "cost"),),
            own_key_cost=("body", "provider_metadata", "gateway", "marketCost"),
            request_id=(("body", "provider_metadata", "gateway", "generationId"), ("body", "generationId")),
            reads_images=False,
        ),
        replace(
            _CLOUDFLARE,
            own_models={
                name: replace(_CLEF, path=f"/@cf/cloudflare/{name}") for name in ("clef", "clef-flash")
            },
        ),
        Provider(
            name="litellm",
            url="{}/typesafe",
            url_variable="LITELLM_PROXY_API_BASE",
            url_default="http://localhost:4000",
            key_variables=("LITELLM_PROXY_API_KEY", "LITELLM_API_KEY"),
            needs_key=False,
            cost=(("header", "x-litellm-response-cost"),),
            request_id=(("header", "x-litellm-call-id"),),
        ),
        Provider(
            name="databricks",
            url="{}/ai-gateway/typesafe",
            url_variable="DATABRICKS_HOST",
            key_variables=("DATABRICKS_TOKEN",),
            latest="system.ai.typesafeai-jev-1-14-0",
            version="system.ai.typesafeai-jev-{0}-{1}-{2}",
            names_model=False,
        ),
        # The local servers' limits leave room for their own prompt and tokenizer, within a default context
        # of 2,048 tokens and a default batch of 512.
        Provider(
            name="ollama",
            url="{}",
            url_variable="OLLAMA_HOST",
            url_default="http://localhost:11434",
            key_variables=("OLLAMA_API_KEY",),
            needs_key=False,
            latest=None,
            limits=Limits(longest=1_600, total=12_000, questions=64),
            price=0.0,
            reads_images=False,
        ),
        Provider(
            name="llamacpp",
            url="http://127.0.0.1:8080",
            needs_key=False,
            latest="local",
            limits=Limits(longest=400, total=12_000),
            price=0.0,
            reads_images=False,
        ),
    )
}
