"""A Dask cluster that other users of the machine cannot enter, since Dask runs the code of whoever connects.

The scheduler, the nannies, the workers and the client know each other by a TLS certificate that is made for
this cluster alone. The dashboard asks for a secret, and the workers serve no HTTP.
"""

from typing import Any

from distributed import Nanny, Scheduler, Security, SpecCluster, Worker
from tornado.httputil import HTTPHeaders, HTTPMessageDelegate, HTTPServerRequest
from tornado.routing import Router
from tornado.web import Application, OutputTransform, RequestHandler

from .secret import MAX_BODY_BYTES, Secret, Verdict


class PrivateCluster(SpecCluster):
    """Takes the options of the scheduler, and of each worker's nanny."""

    def __init__(self, scheduler: dict[str, Any], workers: list[dict[str, Any]], **options: Any) -> None:
        self._secret, security = Secret(), Security.temporary()
        private = {"security": security, "protocol": "tls"}
        nannies = [worker | private | {"worker_class": _WorkerWithoutHttp} for worker in workers]
        super().__init__(
            {number: {"cls": Nanny, "options": nanny} for number, nanny in enumerate(nannies)},
            {"cls": _GuardedScheduler, "options": scheduler | private | {"secret": self._secret}},
            security=security,
            **options,
        )

    @property
    def dashboard_link(self) -> str:
        return self._secret.address(super().dashboard_link)


class _WorkerWithoutHttp(Worker):
    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        """Start none. The dashboard learns all that it shows from the scheduler."""


class _GuardedScheduler(Scheduler):
    def __init__(self, secret: Secret, **options: Any) -> None:
        super().__init__(**options)
        # Dask listens already, but on this thread's event loop, which has had no turn to take a request.
        self.http_server.request_callback = _Guard(self.http_application, secret)
        self.http_server.conn_params.max_body_size = MAX_BODY_BYTES


class _Guard(Router):
    """Hands the dashboard only the requests that carry the secret. A websocket begins as a request too."""

    def __init__(self, dashboard: Any, secret: Secret) -> None:
        def judge(request: HTTPServerRequest) -> Verdict:
            return secret.judge(request.method or "", request.path, request.query, request.headers)

        class WithHeaders(OutputTransform):
            def __init__(self, request: HTTPServerRequest) -> None:
                self._headers = judge(request).headers

            def transform_first_chunk(
                self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
            ) -> tuple[int, HTTPHeaders, bytes]:
                for name, value in self._headers.items():
                    headers.add(name, value)
                return status_code, headers, chunk

        self._dashboard, self._judge, self._own = dashboard, judge, Application()
        for application in (self._own, dashboard, *dashboard.applications):
            application.add_transform(WithHeaders)

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> HTTPMessageDelegate | None:
        verdict = self._judge(request)
        if verdict.status is not None:
            return self._own.get_handler_delegate(request, _GuardsAnswer, {"verdict": verdict})
        handler: HTTPMessageDelegate | None = self._dashboard.find_handler(request, **options)
        return handler


class _GuardsAnswer(RequestHandler):
    def initialize(self, verdict: Verdict) -> None:
        self._verdict = verdict

    def prepare(self) -> None:
        assert self._verdict.status
        self.set_status(self._verdict.status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(self._verdict.text)
