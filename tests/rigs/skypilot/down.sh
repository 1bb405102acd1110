#!/usr/bin/env bash
# Stop what up.sh started, and keep its state.   down.sh STATE_DIR
set -euo pipefail
[ $# -eq 1 ] || { echo "usage: $0 STATE_DIR" >&2; exit 2; }
STATE=$1
. "$(dirname "$0")/../processes.sh"
gone() { ! alive "$1"; }

# Killing pid 1 of the namespaces makes the kernel end everything inside them.
for name in init namespace api-bridge policy-bridge; do
  if alive $name; then
    kill -KILL "$(cut -d' ' -f1 "$STATE/run/$name.pid")" 2> /dev/null || true
    wait_for 30 "the end of $name" gone $name
  fi
done
rm -f "$STATE/inside"
