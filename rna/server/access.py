"""Who the caller is, what it may do, and which episodes it can see."""

from __future__ import annotations

import contextlib
import hmac
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from rna.contracts.escalation import Escalation
from rna.contracts.principal import DECIDE_SCOPE, Principal
from rna.episodes import Episode, Store
from rna.episodes.storage import Summary
from rna.errors import InputError, NotAllowedError, NotFoundError
from rna.server.keys import READ_SCOPE, RUN_SCOPE, Keys
from rna.server.problems import Refusal
from rna.server.service import Service

_Bearer = Annotated[
    HTTPAuthorizationCredentials | None,
    Depends(HTTPBearer(auto_error=False, description="A key from `rna keys create`.")),
]


def by_key(
    store: Store, tokens: Mapping[str, Principal] | None = None
) -> Callable[..., Awaitable[Principal | None]]:
    """Authenticates by the store's API keys, and by ``tokens`` that live only in this process."""
    keys = Keys(store)

    async def authenticate(given: _Bearer) -> Principal | None:
        if given is None:
            return None
        for token, principal in (tokens or {}).items():
            if hmac.compare_digest(token.encode(), given.credentials.encode()):
                return principal
        return await run_in_threadpool(keys.principal, given.credentials)

    return authenticate


@dataclass(frozen=True)
class Caller:
    """Routes reach episodes only through this. Its look-ups block, so call them off the loop."""

    principal: Principal
    service: Service

    @property
    def store(self) -> Store:
        return self.service.store

    def require(self, *scopes: str) -> None:
        """Any one of ``scopes`` will do."""
        if self.principal.scopes.isdisjoint(scopes):
            raise NotAllowedError(
                f"This needs the scope {' or '.join(scopes)}, which {self.principal.id} lacks. "
                "Ask for a key that has it."
            )

    def tenant(self, asked: str | None = None) -> str | None:
        """The tenant to list for. A principal that has none may see every one."""
        own = self.principal.tenant
        if own is not None and asked not in (None, own):
            raise NotAllowedError("You can see only your own tenant. Leave the tenant out.")
        return own or asked

    def made(self, summary: Summary) -> bool:
        return (summary.principal, summary.tenant) == (self.principal.id, self.principal.tenant)

    def summary(self, episode_id: str) -> Summary:
        """The root episode's. Another tenant's looks exactly like one that does not exist."""
        try:
            found = self.store.summary(episode_id)
        except NotFoundError:
            raise missing("episode", episode_id) from None
        if self.principal.tenant not in (None, found.tenant):
            raise missing("episode", episode_id)
        return found

    def own_or(self, episode_id: str, scope: str) -> Summary:
        """The root episode's, for whoever asked for the episode or has ``scope``."""
        self.require(RUN_SCOPE, scope)
        found = self.summary(episode_id)
        if scope not in self.principal.scopes and not self.made(found):
            raise missing("episode", episode_id)
        return found

    def episode(self, episode_id: str) -> Episode:
        self.summary(episode_id)
        found = self.store.get(episode_id)  # never `load`, to which an id can be a path
        if self.principal.tenant not in (None, found.principal.tenant):  # its row was edited
            raise missing("episode", episode_id)
        return found

    def escalation(self, escalation_id: str) -> Escalation:
        try:
            found = self.store.escalation(escalation_id)
            self.summary(found.episode_id)
        except NotFoundError:
            raise missing("escalation", escalation_id) from None
        return found


def missing(what: str, id: str) -> NotFoundError:
    return NotFoundError(f"There is no {what} {id[:160]!r}. Check the id.")


def binding(service: Service, authenticate: Callable[..., Any]) -> Any:
    """The dependency that turns a router's requests into callers."""

    async def bind(request: Request, principal: Any = Depends(authenticate)) -> None:  # noqa: B008
        if principal is None:
            raise Refusal(
                401,
                "unauthenticated",
                "The key is missing, wrong, expired or revoked. Send Authorization: Bearer KEY.",
                {"WWW-Authenticate": "Bearer"},
            )
        if not isinstance(principal, Principal):
            raise TypeError(f"principal= gave a {type(principal).__name__}. Return a Principal.")
        request.state.rna_caller = Caller(principal, service)

    return Depends(bind)


def needing(*scopes: str) -> Any:
    async def caller(request: Request) -> Caller:
        found: Caller = request.state.rna_caller
        if scopes:
            found.require(*scopes)
        return found

    return Depends(caller)


def _decider_or_requester(request: Request, escalation_id: str) -> Caller:
    """Someone else's confirmation is refused exactly as one that does not exist is."""
    caller: Caller = request.state.rna_caller
    if RUN_SCOPE in caller.principal.scopes and DECIDE_SCOPE not in caller.principal.scopes:
        with contextlib.suppress(InputError):
            asked = caller.escalation(escalation_id)
            if asked.kind == "confirmation" and caller.made(caller.summary(asked.episode_id)):
                return caller
    caller.require(DECIDE_SCOPE)
    return caller


Anyone = Annotated[Caller, needing()]
Asker = Annotated[Caller, needing(RUN_SCOPE)]
Reader = Annotated[Caller, needing(READ_SCOPE)]
Decider = Annotated[Caller, needing(DECIDE_SCOPE)]
DeciderOrRequester = Annotated[Caller, Depends(_decider_or_requester)]
Reviewer = Annotated[Caller, needing(DECIDE_SCOPE, READ_SCOPE)]
