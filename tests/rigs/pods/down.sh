#!/usr/bin/env bash
# Stop what up.sh started, and remove its cgroups. The state is kept, and holds no mounts.   down.sh STATE_DIR
set -euo pipefail
[ $# -eq 1 ] || { echo "usage: $0 STATE_DIR" >&2; exit 2; }
STATE=$1
. "$(dirname "$0")/../processes.sh"
ended() { ! alive "$1"; }

# With pid 1 of the namespaces, the kernel ends all that runs in them, and drops their mounts, links and NAT rules.
for name in init namespace api-bridge kube-bridge policy-bridge; do
  if alive $name; then
    kill -KILL "$(cut -d' ' -f1 "$STATE/run/$name.pid")" 2> /dev/null || true
    wait_for 60 "the end of $name" ended $name
  fi
done
if [ -f "$STATE/run/cgroups" ]; then
  while read -r own; do
    [[ $own != /sys/fs/cgroup/*/pods-rig-* || ! -d $own ]] || wait_for 120 "$own to empty" find "$own" -depth -type d -delete
  done < "$STATE/run/cgroups"
fi
rm -f "$STATE/inside" "$STATE/run/cgroups"
