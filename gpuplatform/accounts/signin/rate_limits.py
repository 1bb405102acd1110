"""Rate limits. Their counters live in the cache, which Redis shares between processes."""

import logging
import time
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.cache import cache
from django.core.cache.backends.locmem import LocMemCache
from django.core.cache.backends.redis import RedisCache
from redis import RedisError
from rest_framework.throttling import BaseThrottle

if TYPE_CHECKING:  # the API's views import this module as they load
    from rest_framework.request import Request
    from rest_framework.views import APIView

logger = logging.getLogger(__name__)
RETRY_SECONDS = 10


class RedisWithLocalFallback(RedisCache):
    """While Redis is down, each process counts by itself: nobody is locked out, and limits only loosen."""

    # By server, and on the class, as Django makes a cache object for each thread.
    _down_until: dict[str, float] = {}

    def __init__(self, server: Any, params: dict[str, Any]) -> None:
        super().__init__(server, params)
        self._name = str(server)
        self._memory = LocMemCache(self._name, {"OPTIONS": {"MAX_ENTRIES": 10_000}})

    def _try(self, method: str, *args: Any, **kwargs: Any) -> Any:
        if time.monotonic() >= self._down_until.get(self._name, 0):
            try:
                return getattr(super(), method)(*args, **kwargs)
            except RedisError as error:
                logger.warning("Redis is not answering, so rate limits count per process: %s", error)
                self._down_until[self._name] = time.monotonic() + RETRY_SECONDS
        return getattr(self._memory, method)(*args, **kwargs)

    def add(self, *args: Any, **kwargs: Any) -> Any:
        return self._try("add", *args, **kwargs)

    def get(self, *args: Any, **kwargs: Any) -> Any:
        return self._try("get", *args, **kwargs)

    def set(self, *args: Any, **kwargs: Any) -> Any:
        return self._try("set", *args, **kwargs)

    def incr(self, *args: Any, **kwargs: Any) -> Any:
        return self._try("incr", *args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> Any:
        return self._try("delete", *args, **kwargs)


class ApiThrottle(BaseThrottle):
    """One counter per user and minute. DRF's own rewrites a list of every call, and loses races."""

    def allow_request(self, request: "Request", view: "APIView") -> bool:
        if not settings.API_CALLS_PER_MINUTE:
            return True
        key = f"api-calls:{request.user.pk or self.get_ident(request)}:{int(time.time() // 60)}"
        cache.add(key, 0, timeout=120)
        try:
            return cache.incr(key) <= settings.API_CALLS_PER_MINUTE
        except ValueError:  # Redis was flushed or went away between the two calls
            return True

    def wait(self) -> float:
        return 60 - time.time() % 60
