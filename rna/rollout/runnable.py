"""A LangChain Runnable under a rollout. It streams as before while the old code answers."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import ensure_config, merge_configs

from rna.rollout.adapters import Arguments
from rna.rollout.traffic.capture import Capture
from rna.rollout.traffic.router import RoutedRequest

Config = RunnableConfig | None


class MigratedRunnable(Runnable[Any, Any]):
    def __init__(
        self, old: Runnable[Any, Any], begin: Callable[[Arguments], RoutedRequest]
    ) -> None:
        self._old, self._begin, self.name = old, begin, old.get_name()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._old, name)

    def get_graph(self, config: Config = None, **kwargs: Any) -> Any:
        return self._old.get_graph(config, **kwargs)

    @property
    def InputType(self) -> Any:
        return self._old.InputType

    @property
    def OutputType(self) -> Any:
        return self._old.OutputType

    @property
    def config_specs(self) -> Any:
        return self._old.config_specs

    def get_input_schema(self, config: Config = None) -> Any:
        return self._old.get_input_schema(config)

    def get_output_schema(self, config: Config = None) -> Any:
        return self._old.get_output_schema(config)

    def invoke(self, input: Any, config: Config = None, **kwargs: Any) -> Any:
        request = self._request(input, config)
        if request.serve():
            return self._giving(request).invoke(input, config)
        with request.observed() as capture:
            request.response = self._old.invoke(input, _heard(config, capture), **kwargs)
        return request.response

    async def ainvoke(self, input: Any, config: Config = None, **kwargs: Any) -> Any:
        request = self._request(input, config)
        if await request.aserve():
            return await self._giving(request).ainvoke(input, config)
        with request.observed() as capture:
            request.response = await self._old.ainvoke(input, _heard(config, capture), **kwargs)
        return request.response

    def stream(self, input: Any, config: Config = None, **kwargs: Any) -> Iterator[Any]:
        request = self._request(input, config)
        if request.has("stream"):
            if request.stream():
                yield from request.response
                return
        elif request.serve():
            yield from self._giving(request).stream(input, config)
            return
        with request.observed() as capture:
            for chunk in self._old.stream(input, _heard(config, capture), **kwargs):
                request.response = _joined(request.response, chunk) if capture else None
                yield chunk

    async def astream(self, input: Any, config: Config = None, **kwargs: Any) -> AsyncIterator[Any]:
        request = self._request(input, config)
        if request.has("stream"):
            if await request.astream():
                async for chunk in request.response:
                    yield chunk
                return
        elif await request.aserve():
            async for chunk in self._giving(request).astream(input, config):
                yield chunk
            return
        with request.observed() as capture:
            async for chunk in self._old.astream(input, _heard(config, capture), **kwargs):
                request.response = _joined(request.response, chunk) if capture else None
                yield chunk

    def _giving(self, request: RoutedRequest) -> Runnable[Any, Any]:
        """rna's response as a run, which is all that callbacks and ``astream_events`` see."""
        return RunnableLambda(lambda _: request.response, name=self.name)

    def _request(self, input: Any, config: Config) -> RoutedRequest:
        return self._begin({"input": input, "config": ensure_config(config)})


def _heard(config: Config, capture: Capture | None) -> Config:
    return (
        config
        if capture is None
        else merge_configs(ensure_config(config), {"callbacks": [capture]})
    )


def _joined(so_far: Any, chunk: Any) -> Any:
    """As LangChain joins chunks: by addition, or else the last one stands."""
    try:
        return chunk if so_far is None else so_far + chunk
    except Exception:
        return chunk
