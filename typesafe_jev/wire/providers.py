"""The table of everything that differs between the providers that serve Jev or a model like it.

The table follows each provider's documentation. None of it has been tried against the real host.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, TypeAlias

from ..limits import DOLLARS_PER_TOKEN, Limits
from .envelopes import ENVELOPES, Envelope
from .model_names import RELEASE_DATE, SERVICE_VERSION, version_named_in

ProviderName: TypeAlias = Literal[
    "typesafe", "openrouter", "vercel", "cloudflare", "litellm", "databricks", "ollama", "ollaya", "llamacpp"
]
Place: TypeAlias = tuple[str, ...]
"""Where a reply holds something: `("header", name)`, or `("body", *keys)`."""

_NEWEST_KNOWN_VERSION = (1, 16, 0)
_SERVICE_ALIASES = {"jev-latest": "jev-1.14.0", "jev-preview": "jev-1.16.0"}


@dataclass(frozen=True, kw_only=True)
class Provider:
    """The preset for one provider. The defaults describe the service itself."""

    name: str
    url: str
    """The base URL. `{}` stands for the value of `url_variable`."""
    url_variable: str | None = None
    url_default: str | None = None
    """What `{}` is when that variable is not set."""
    domains: tuple[str, ...] = ()
    """A URL in one of these domains belongs to this provider, even if the user named another provider."""
    key_variables: tuple[str, ...] = ()
    """The environment variables that may hold the key."""
    needs_key: bool = True
    latest: str | None = "jev-latest"
    """The host's id for `jev-latest`, which is the default model. None if the host has no default."""
    version: str = "jev-{0}.{1}.{2}"
    """The pattern of the host's id for a version of Jev. It is filled with the version's three numbers."""
    ids: Mapping[str, str] = field(default_factory=dict)
    """The host's ids that do not follow that pattern, by the service's name for the version."""
    other_names: Mapping[str, str] = field(default_factory=dict)
    """Names that the host's catalogue gives to its own models, with the id that a request must use."""
    versions: tuple[str, ...] | None = None
    """The versions of Jev that the host lists. Empty if it has no Jev, and None if it has every version."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """The version that each of the service's aliases stood for on this host, when it was last documented."""
    envelope: Envelope = ENVELOPES["typesafe"]
    path: str = ""
    """A path to add to the URL. It is for a model that has a route of its own."""
    models_query: str = ""
    """The query string to send when listing models."""
    limits: Limits | None = None
    """The limits to pack requests to, where they differ from the service's."""
    cuts_at: int | None = None
    """The window in tokens, if the host cuts a longer state to fit and does not say so."""
    price: float = DOLLARS_PER_TOKEN
    """Dollars for an input token, where a reply states no cost."""
    cost: tuple[Place, ...] = ()
    """Where a reply states its cost."""
    surcharge: Place | None = None
    """Where a reply states what the gateway bills on top of `cost`."""
    own_key_cost: Place | None = None
    """Where a reply states what the vendor bills, if the gateway called it with the user's own key."""
    request_id: tuple[Place, ...] = ()
    reads_images: bool = True
    """Whether images are known to reach the model in the service's `assets` field."""
    reads_gzip: bool = True
    """False if a compressed body is known to fail."""
    needs_plain_ids: bool = False
    """Whether a question's id must be 1 to 100 letters, digits, `_`, `.` and `-`."""
    needs_instructions_key: bool = False
    """Whether a question without instructions must say `"instructions": null`."""
    names_model: bool = True
    """False if a reply's `model` may be an internal id."""
    own_models: Mapping[str, "Provider"] = field(default_factory=dict)
    """A separate preset for each model that differs from the host's other models, by the host's id."""

    def model_id(self, model: str) -> str:
        """The host's id for one of the service's names. Any other name is sent as it is."""
        if model == "jev-latest":
            return self.latest or model
        if model in self.ids:
            return self.ids[model]
        if model in self.other_names:
            return self.other_names[model]
        version = SERVICE_VERSION.fullmatch(model)
        return self.version.format(*version.groups()) if version else model

    def service_name(self, model: str) -> str | None:
        """The service's name for one of the host's ids, or None if the id does not stand for Jev."""
        if self.versions == ():  # This host has no Jev.
            return None
        if model in ("jev-latest", "jev-preview") or SERVICE_VERSION.fullmatch(model):
            return model
        for name, host_id in self.ids.items():
            if model == host_id:
                return name
        version = version_named_in(model)
        if version and self.model_id(version) == RELEASE_DATE.sub("", model):
            return version
        return "jev-latest" if model == self.latest else None

    def serves(self, name: str) -> bool:
        """Whether the host has the model that the service calls `name`.

        A version newer than this table is taken on trust wherever Jev is served.
        """
        if self.versions is None:
            return True
        if self.versions == ():
            return False
        if name == "jev-latest" or name in self.versions:
            return True
        version = SERVICE_VERSION.fullmatch(name)
        if version is None:
            return False
        numbers = tuple(map(int, version.groups()))
        return numbers > _NEWEST_KNOWN_VERSION

    def serving(self, model: str) -> "Provider":
        """The preset that applies to this model, which may be given by any of its names."""
        return self.own_models.get(self.model_id(model), self)


# These limits leave a margin under the context of 32,000 tokens that some gateways list.
_LISTED_CONTEXT = Limits(longest=31_400, total=31_700)
_CLOUDFLARE = Provider(
    name="cloudflare",
    url="https://api.cloudflare.com/client/v4/accounts/{}/ai/run",
    url_variable="CLOUDFLARE_ACCOUNT_ID",
    domains=("api.cloudflare.com",),
    key_variables=("CLOUDFLARE_API_TOKEN", "CLOUDFLARE_API_KEY", "CLOUDFLARE_AUTH_TOKEN"),
    latest="typesafe/jev-1.14.0",
    version="typesafe/jev-{0}.{1}.{2}",
    ids={"jev-1.13.0": "typesafe/jev"},
    versions=("jev-1.13.0", "jev-1.14.0"),
    envelope=ENVELOPES["cloudflare"],
    request_id=(("header", "cf-ai-req-id"), ("header", "cf-ray")),
    reads_images=False,
)
_VERCEL = Provider(
    name="vercel",
    url="https://ai-gateway.vercel.sh/typesafe",
    domains=("ai-gateway.vercel.sh",),
    key_variables=("AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"),
    latest="typesafe-ai/jev",
    version="typesafe-ai/jev-{0}.{1}.{2}",
    versions=("jev-1.13.0", "jev-1.14.0", "jev-1.16.0"),
    limits=_LISTED_CONTEXT,
    cost=(("body", "provider_metadata", "gateway", "cost"),),
    surcharge=("body", "provider_metadata", "gateway", "surchargeCost"),
    own_key_cost=("body", "provider_metadata", "gateway", "marketCost"),
    request_id=(("body", "provider_metadata", "gateway", "generationId"), ("body", "generationId")),
    reads_images=False,
)
# The limits for local servers leave room for each server's own prompt and tokenizer. By default, Ollama has a
# context of 2,048 tokens, Ollaya's `laya:en` has one of 512, and llama.cpp reads batches of 512.
_OLLAMA = Provider(
    name="ollama",
    url="{}",
    url_variable="OLLAMA_HOST",
    url_default="http://localhost:11434",
    key_variables=("OLLAMA_API_KEY",),
    needs_key=False,
    latest=None,
    versions=(),
    limits=Limits(longest=1_600, total=12_000, questions=64),
    price=0.0,
    reads_images=False,
)
# Ollama's `nimble` model puts all the questions into one prompt, so together they must fit the context.
_NIMBLE = replace(_OLLAMA, limits=Limits(longest=1_600, total=1_900, questions=64))


def _clef(name: str, *, window: int, packed_to: int, price: float) -> Provider:
    """One of Cloudflare's own models. Its window holds the state and all the questions."""
    return replace(
        _CLOUDFLARE,
        envelope=ENVELOPES["clef"],
        path=f"/@cf/cloudflare/{name}",
        limits=Limits(longest=min(packed_to, Limits.longest), total=packed_to, questions=64),
        cuts_at=window,
        price=price,
        needs_plain_ids=True,
    )


PROVIDERS: dict[str, Provider] = {
    provider.name: provider
    for provider in (
        Provider(
            name="typesafe",
            url="{}",
            url_variable="TYPESAFE_BASE_URL",
            url_default="https://api.typesafe.ai",
            domains=("typesafe.ai",),
            key_variables=("TYPESAFE_API_KEY",),
            aliases=_SERVICE_ALIASES,
            request_id=(("header", "x-typesafe-request-id"),),
        ),
        Provider(
            name="openrouter",
            url="{}",
            url_variable="OPENROUTER_BASE_URL",
            url_default="https://openrouter.ai/api",
            domains=("openrouter.ai",),
            key_variables=("OPENROUTER_API_KEY",),
            latest="~typesafe/jev-latest",
            version="typesafe/jev-{0}.{1}",
            versions=("jev-1.13.0", "jev-1.14.0", "jev-1.16.0"),
            aliases={"jev-latest": "jev-1.16.0"},
            models_query="output_modalities=decisions",
            cost=(("body", "usage", "cost"),),
            own_key_cost=("body", "usage", "cost_details", "upstream_inference_cost"),
            request_id=(("body", "id"),),
        ),
        _VERCEL,
        replace(
            _CLOUDFLARE,
            reads_images=True,
            needs_instructions_key=True,
            limits=_LISTED_CONTEXT,
            other_names={f"@cf/cloudflare/{name}": name for name in ("clef", "clef-flash", "clef-omni")},
            own_models={
                # Version 1.13, under both of its ids, reads no images and needs no instructions key.
                "typesafe/jev": _CLOUDFLARE,
                "typesafe/jev-1.13.0": _CLOUDFLARE,
                "clef": _clef("clef", window=65_536, packed_to=60_000, price=0.24e-6),
                "clef-flash": _clef("clef-flash", window=24_576, packed_to=24_000, price=0.038e-6),
                "clef-omni": _clef("clef-omni", window=64_000, packed_to=60_000, price=0.15e-6),
            },
        ),
        Provider(
            name="litellm",
            url="{}/typesafe",
            url_variable="LITELLM_PROXY_API_BASE",
            url_default="http://localhost:4000",
            key_variables=("LITELLM_PROXY_API_KEY", "LITELLM_API_KEY"),
            needs_key=False,
            # A LiteLLM proxy shares TypeSafe's aliases. So as a fallback it is sent the alias itself, until
            # the first host has answered.
            aliases=_SERVICE_ALIASES,
            reads_gzip=False,
            cost=(("header", "x-litellm-response-cost"),),
            request_id=(("header", "x-litellm-call-id"),),
        ),
        Provider(
            name="databricks",
            url="{}/ai-gateway/typesafe",
            url_variable="DATABRICKS_HOST",
            domains=("databricks.com", "azuredatabricks.net"),
            key_variables=("DATABRICKS_TOKEN",),
            latest="system.ai.typesafeai-jev-1-14-0",
            version="system.ai.typesafeai-jev-{0}-{1}-{2}",
            versions=("jev-1.14.0", "jev-1.16.0"),
            names_model=False,
        ),
        replace(_OLLAMA, own_models={"nimble": _NIMBLE, "nimble:latest": _NIMBLE}),
        Provider(
            name="ollaya",
            url="http://localhost:11435",
            key_variables=("OLLAYA_API_KEY",),
            needs_key=False,
            latest=None,
            versions=(),
            limits=Limits(longest=400, total=12_000, questions=256),
            price=0.0,
            request_id=(("header", "x-typesafe-request-id"),),
            reads_images=False,
        ),
        Provider(
            name="llamacpp",
            url="http://127.0.0.1:8080",
            needs_key=False,
            latest="local",
            versions=(),
            limits=Limits(longest=400, total=12_000),
            price=0.0,
            reads_images=False,
        ),
    )
}


def provider_at(host: str | None) -> Provider | None:
    """The provider that owns this host name, if any does. The name must be in lower case."""
    dotted_host = "." + (host or "").rstrip(".")
    for provider in PROVIDERS.values():
        for domain in provider.domains:
            if dotted_host.endswith(f".{domain}"):
                return provider
    return None


@lru_cache(maxsize=64)
def service_name_of(model: str) -> str:
    """The service's name for any host's id of Jev, be it a version or an alias. Other names are unchanged."""
    for provider in PROVIDERS.values():
        if name := provider.service_name(model):
            return name
    return model
