"""Stands in for dcgm-exporter: a series for each GPU that a running Pod of the rig holds."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.prometheus import dcgm_labels

BUSY_PERCENT = 91


class Exporter(ThreadingHTTPServer):
    """A GPU is at work unless its Pod's name begins with `idle`."""

    def __init__(self, pods):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pods = pods

    def series(self):
        for name, pod in self.pods().items():
            gpus = int(pod["spec"]["containers"][0]["resources"].get("limits", {}).get("nvidia.com/gpu", 0))
            use = 0 if name.startswith("idle") else BUSY_PERCENT
            for gpu in range(gpus if pod["status"]["phase"] == "Running" else 0):
                labels = dcgm_labels(name, gpu, honour_labels=True)
                written = ",".join(f'{key}="{value}"' for key, value in labels.items())
                yield f"DCGM_FI_DEV_GPU_UTIL{{{written}}} {use}\n"
                yield f"DCGM_FI_DEV_POWER_USAGE{{{written}}} {70 + 6 * use}\n"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = "".join(self.server.series()).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
