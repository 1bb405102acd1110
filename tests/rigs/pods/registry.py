"""A read-only image registry over a folder, as SkyPilot's Pods pull even an image that was imported.

registry.py add FOLDER NAME ROOT CONFIG_JSON    make an image of the directory ROOT; it answers to every tag
registry.py serve FOLDER PORT
"""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MEDIA = "application/vnd.oci.image."
MANIFEST = MEDIA + "manifest.v1+json"


def add(folder, name, root, config):
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"{name}.draft"

    def keep(media_type):
        with draft.open("rb") as file:
            digest = "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()
        return {
            "mediaType": media_type,
            "digest": digest,
            "size": draft.rename(folder / digest).stat().st_size,
        }

    subprocess.run(
        ["tar", "--create", "--numeric-owner", "--file", draft, "--directory", root, "."], check=True
    )
    layer = keep(MEDIA + "layer.v1.tar")
    rootfs = {"type": "layers", "diff_ids": [layer["digest"]]}
    draft.write_text(
        json.dumps({"architecture": "amd64", "os": "linux", "config": json.loads(config), "rootfs": rootfs})
    )
    image = keep(MEDIA + "config.v1+json")
    draft.write_text(
        json.dumps({"schemaVersion": 2, "mediaType": MANIFEST, "config": image, "layers": [layer]})
    )
    digest = keep(MANIFEST)["digest"]
    (folder / name).unlink(missing_ok=True)
    (folder / name).symlink_to(digest)
    remove_unused(folder)


def remove_unused(folder):
    """Each build of an image leaves a gigabyte behind."""
    manifests = [path.resolve() for path in folder.iterdir() if path.is_symlink()]
    used = " ".join(f"{path.name} {path.read_text()}" for path in manifests)
    for blob in folder.glob("sha256:*"):
        if blob.name not in used:
            blob.unlink()


def serve(folder, port):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/v2/":
                self.send_response(200)
                self.end_headers()
                return
            match = re.fullmatch(r"/v2/(\w+)/(manifests|blobs)/(?:(sha256:\w+)|\w[\w.-]*)", self.path)
            path = match and (folder / (match[3] or match[1])).resolve()
            if not path or not path.is_file():
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header(
                "Content-Type", MANIFEST if match[2] == "manifests" else "application/octet-stream"
            )
            self.send_header("Content-Length", str(path.stat().st_size))
            self.send_header("Docker-Content-Digest", path.name)
            self.end_headers()
            if self.command == "GET":
                with path.open("rb") as file:
                    shutil.copyfileobj(file, self.wfile, 1 << 20)

        do_HEAD = do_GET

    ThreadingHTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()


if __name__ == "__main__":
    {"add": add, "serve": serve}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
