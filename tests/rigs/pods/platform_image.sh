#!/usr/bin/env bash
# Build deploy/Dockerfile, and add it to the rig's images as `gpuplatform`.
#   platform_image.sh CACHE_DIR VENV        (needs root, mmdebstrap and buildah)
# No image registry is asked. Debian 13 with conda-forge's Python stands in for the Dockerfile's base.
set -euo pipefail
[ $# -eq 2 ] || { echo "usage: $0 CACHE_DIR VENV" >&2; exit 2; }
# What is mounted, and any process that is left, ends with these namespaces.
[ $$ -eq 1 ] || exec unshare --mount --pid --fork --kill-child --mount-proc bash "$0" "$@"
mkdir -p "$1/platform"
CACHE=$(realpath "$1") PYTHON=$(realpath "$2")/bin/python HERE=$(dirname "$(realpath "$0")")
PROJECT=$(realpath "$HERE/../../..") WORK=$CACHE/platform
BASE=docker.io/library/python:3.11-slim-trixie
exec 9> "$WORK/lock"
flock 9
export TMPDIR=$WORK/tmp CONTAINERS_CONF=$WORK/tmp/containers.conf
rm -rf --one-file-system "$TMPDIR"
mkdir "$TMPDIR"
leftovers=("$TMPDIR")
[ -e /var/cache/containers ] || leftovers+=(/var/cache/containers)  # for buildah's lock on short names
trap 'rm -rf --one-file-system "${leftovers[@]}"' EXIT

# Buildah would leave a lock in /etc/cni and a cache in /var/lib/containers.
printf '[network]\nnetwork_backend = "cni"\nnetwork_config_dir = "%s"\n' "$TMPDIR/cni" > "$CONTAINERS_CONF"
mount -t tmpfs none /var/lib
buildah() { command buildah --root "$WORK/storage" --runroot "$TMPDIR/run" --storage-driver overlay "$@"; }

if ! buildah inspect --type image "$BASE" > /dev/null 2>&1; then
  root=$TMPDIR/base
  mmdebstrap --quiet --variant=apt --include=passwd,ca-certificates,netbase,tzdata \
    --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' trixie "$root"
  "$PYTHON" -P "$PROJECT/gpuplatform/runtime/conda.py" "$root/opt/python" \
    "${GPUPLATFORM_CONDA_CHANNEL:-conda-forge}" 'python 3.11.*'
  rm -f "$root"/etc/{resolv.conf,hostname}
  base=$(buildah from scratch)
  buildah add --quiet "$base" "$root" /
  buildah config --env PATH=/opt/python/bin:/usr/sbin:/usr/bin:/sbin:/bin --env LANG=C.UTF-8 "$base"
  buildah commit --quiet --rm "$base" "$BASE" > /dev/null
fi

# This machine's ways to Debian and PyPI are mounted for the build, and so reach no layer.
# Sorted, pip's variables (`:env:`) come before its files, and the first of each name is kept.
[ -e "$WORK/pip/bin/pip" ] || "$PYTHON" -m venv "$WORK/pip"  # VENV may have none
pip_settings=$("$WORK/pip/bin/pip" config list | LC_ALL=C sort |
  sed -E "s/^[^.]*\.//; s/='(.*)'$/=\1/" | sort -sut= -k1,1)
authorities=$(sed -n 's/^cert=//p' <<< "$pip_settings")
{
  printf '[global]\ncert=/run/authorities.pem\n'
  grep -E '^(index-url|proxy|trusted-host|default-timeout)=' <<< "$pip_settings" || true
} > "$TMPDIR/pip.conf"
apt-config dump | { grep -iE '^Acquire::https?::Proxy' || true; } > "$TMPDIR/apt.conf"
buildah bud --layers --isolation chroot --pull-never --tag gpuplatform --iidfile "$TMPDIR/id" \
  --volume "$TMPDIR/pip.conf:/etc/pip.conf:ro" --volume "$TMPDIR/apt.conf:/etc/apt/apt.conf:ro" \
  --volume "${authorities:-/etc/ssl/certs/ca-certificates.crt}:/run/authorities.pem:ro" \
  --file "$PROJECT/deploy/Dockerfile" "$PROJECT"

image=$CACHE/images/gpuplatform
if [ ! -e "$image" ] || ! cmp --silent "$TMPDIR/id" "$WORK/added"; then
  config=$(buildah inspect --type image gpuplatform | "$PYTHON" -c '
import json, sys
config = json.load(sys.stdin)["OCIv1"]["config"]
print(json.dumps({key: config[key] for key in ("User", "Env", "WorkingDir", "Cmd")}))')
  container=$(buildah from --pull-never gpuplatform)
  "$PYTHON" "$HERE/registry.py" add "$CACHE/images" gpuplatform "$(buildah mount "$container")" "$config"
  buildah rm --all > /dev/null
  cp "$TMPDIR/id" "$WORK/added"
fi
echo "Image made in ${SECONDS}s"
