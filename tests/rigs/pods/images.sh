#!/usr/bin/env bash
# Make the rig's two images, unless they are up to date. The only step that needs a network: Debian's packages and PyPI.
#   images.sh CACHE_DIR VENV        (needs root and mmdebstrap; the image gets VENV's version of SkyPilot)
# `busybox` holds each Pod's namespaces open, and suits small test Pods.
# `job` stands in for SkyPilot's own image: the user `sky` with sudo, the real uv, Ray and SkyPilot.
set -euo pipefail
[ $# -eq 2 ] || { echo "usage: $0 CACHE_DIR VENV" >&2; exit 2; }
mkdir -p "$1"
CACHE=$(realpath "$1") VENV=$(realpath "$2") HERE=$(dirname "$(realpath "$0")")
BUILD=$CACHE/build ROOT=$CACHE/build/root
version=$("$VENV/bin/python" -c 'from importlib.metadata import version; print(version("skypilot"))')
ray=$(sed -n "s/^SKY_REMOTE_RAY_VERSION = '\(.*\)'$/\1/p" "$VENV"/lib/*/site-packages/sky/skylet/constants.py)
runtime=("skypilot[kubernetes,remote]==$version" "ray[default]==$ray" 'setuptools<70' 'click<8.3.0' pip wheel)
recipe=$(cat "$0" <(echo "$version") | sha256sum)
[ "$recipe" != "$(cat "$CACHE/recipe" 2> /dev/null)" ] || exit 0
packages=sudo,openssh-server,rsync,curl,wget,netcat-openbsd,gcc,patch,pciutils,git,procps,mount,ca-certificates
packages+=,python3,python3-venv,python-is-python3,busybox-static
rm -rf --one-file-system "$BUILD"
mkdir -p "$BUILD"/{tmp,busybox/bin}
export TMPDIR=$BUILD/tmp

# Debian 12 has Python 3.11.2.
wheels() {
  "$VENV/bin/python" -m venv "$BUILD/pip"  # VENV may have none
  "$BUILD/pip/bin/pip" -qq --no-cache-dir download --dest "$BUILD/wheels" --python-version 3.11.2 \
    --only-binary :all: "${runtime[@]}" uv
}
wheels &
download=$!
if [ ! -d "$CACHE/debian" ]; then
  unshare --mount --pid --fork --mount-proc mmdebstrap --quiet --variant=apt --include="$packages" \
    --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' bookworm "$ROOT"
  mv "$ROOT" "$CACHE/debian"
fi
cp -a "$CACHE/debian" "$ROOT"
wait $download

mv "$BUILD/wheels" "$ROOT/opt/wheels"
mkdir "$ROOT/etc/uv"
printf '%s\n' 'no-index = true' 'find-links = ["/opt/wheels"]' 'python-downloads = "never"' > "$ROOT/etc/uv/uv.toml"
printf '%s\n' '[global]' 'no-index = true' 'find-links = /opt/wheels' > "$ROOT/etc/pip.conf"
echo 'sky ALL=(ALL) NOPASSWD:ALL' > "$ROOT/etc/sudoers.d/sky"
rm -f "$ROOT"/etc/{resolv.conf,hostname,ssh/ssh_host_*}
unshare --net --mount --pid --fork sh -c 'mount -t proc proc "$0/proc" && exec chroot "$0" "$@"' "$ROOT" \
  env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/home/sky bash -es "${runtime[@]}" <<'INSIDE'
useradd --create-home --uid 1000 --shell /bin/bash sky
cd
python3 -m zipfile -e /opt/wheels/uv-*.whl /tmp/uv
install -D /tmp/uv/uv-*.data/scripts/uv .local/bin/uv
export UV_NO_CACHE=1
.local/bin/uv venv --quiet skypilot-runtime
.local/bin/uv pip install --quiet --compile-bytecode --python skypilot-runtime "$@"
# SkyPilot starts Python and imports itself for every step and every poll. This makes that cheaper.
echo 'import atexit, gc; gc.set_threshold(200_000); atexit.register(gc.freeze)' \
  > skypilot-runtime/lib/python3.11/site-packages/quick.pth
chown -R sky:sky .
rm -rf /tmp/uv
find /opt/wheels -size +3M -delete
INSIDE

cp "$ROOT/bin/busybox" "$BUILD/busybox/bin/"
for applet in $("$ROOT/bin/busybox" --list | grep -vx busybox); do ln -s busybox "$BUILD/busybox/bin/$applet"; done
add() { "$VENV/bin/python" "$HERE/registry.py" add "$CACHE/images" "$@"; }
add busybox "$BUILD/busybox" '{"Cmd": ["sleep", "infinity"], "Env": ["PATH=/bin"]}'
add job "$ROOT" '{"User": "sky", "WorkingDir": "/home/sky", "Cmd": ["bash"], "Env": [
  "PATH=/home/sky/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/home/sky",
  "SKYPILOT_DISABLE_USAGE_COLLECTION=1", "AWS_EC2_METADATA_DISABLED=true", "OPENBLAS_NUM_THREADS=1"]}'
rm -rf --one-file-system "$BUILD"
echo "$recipe" > "$CACHE/recipe"
echo "Images made in ${SECONDS}s"
