"""A real Prometheus that holds a given history, labelled as dcgm-exporter labels it."""

import signal
import subprocess
from contextlib import contextmanager

import requests

from gpuplatform.runtime.service import on_parent_death
from tests.support.needs import program
from tests.support.stack import free_port, wait_until


def dcgm_labels(pod, gpu=0, honour_labels=False, host="node-1", **more):
    ours = {"pod": pod, "namespace": "default", "container": "ray-node"}
    if not honour_labels:
        exporter = {"pod": "dcgm-exporter-x7k2p", "namespace": "gpu-operator", "container": "exporter"}
        ours = {f"exported_{name}": value for name, value in ours.items()} | exporter
    device = {"gpu": gpu, "UUID": f"GPU-{host}-{gpu}", "device": f"nvidia{gpu}", "Hostname": host}
    return {**device, "modelName": "NVIDIA H100 80GB HBM3", "job": "dcgm-exporter", **ours, **more}


def load_history(folder, series):
    """`series` holds (metric, labels, [(seconds, value), ...])."""
    history = folder / "history.txt"
    with history.open("w") as file:
        for metric, labels, samples in sorted(series, key=lambda one: one[0]):
            written = ",".join(f'{name}="{value}"' for name, value in labels.items())
            file.writelines(f"{metric}{{{written}}} {value} {second:.0f}\n" for second, value in samples)
        file.write("# EOF\n")
    command = [program("promtool"), "tsdb", "create-blocks-from", "openmetrics", history, folder / "data"]
    subprocess.run(command, check=True, capture_output=True)
    history.unlink()


@contextmanager
def prometheus(folder, config="global: {}"):
    """Yields its address."""
    (folder / "prometheus.yml").write_text(config)
    address = f"127.0.0.1:{free_port()}"
    options = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [program("prometheus"), *options, f"--web.listen-address={address}"],
            stdout=log,
            stderr=log,
            preexec_fn=on_parent_death(signal.SIGKILL),
        )

    def is_ready():
        assert process.poll() is None, (folder / "log").read_text()
        try:
            return requests.get(f"http://{address}/-/ready", timeout=30).ok
        except requests.RequestException:
            return False

    try:
        wait_until(is_ready, "Prometheus")
        yield f"http://{address}"
    finally:
        process.kill()
        process.wait()
