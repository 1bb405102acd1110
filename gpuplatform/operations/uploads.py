from django.http import HttpRequest, HttpResponse, UnreadablePostError
from django.utils.deprecation import MiddlewareMixin


class BrokenUploadMiddleware(MiddlewareMixin):
    """A client that stalls or leaves in mid-request is no server error, and needs no traceback."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        return HttpResponse(status=408) if isinstance(exception, UnreadablePostError) else None
