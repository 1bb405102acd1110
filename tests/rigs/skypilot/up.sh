#!/usr/bin/env bash
# Start a real SkyPilot API server on a one-node Slurm with 8 pretend H100s.
#   up.sh STATE_DIR VENV          (VENV holds skypilot[slurm]; needs root)
# Optional: API_PORT, POLICY_PORT, and OWNER_PID, a process with whose end the rig stops.
# Then: `. STATE_DIR/client.env; sky status`, `STATE_DIR/inside squeue`, `down.sh STATE_DIR`.
#
# Everything runs in private network, mount and pid namespaces, because Slurm and SkyPilot listen on all
# addresses and jobs must not reach out. Two bridges cross over:
#   outside 127.0.0.1:API_PORT    -> the API server
#   inside  127.0.0.1:POLICY_PORT -> outside 127.0.0.1:POLICY_PORT, the platform
# Jobs run as root and see this machine's files: it is a test rig, not a sandbox.
set -euo pipefail
[ $# -eq 2 ] || { echo "usage: $0 STATE_DIR VENV" >&2; exit 2; }
mkdir -p "$1"/{run,log}
STATE=$(realpath "$1") VENV=$(realpath "$2") HERE=$(dirname "$(realpath "$0")")
API_PORT=${API_PORT:-46580} POLICY_PORT=${POLICY_PORT:-46581}
SYSTEM_PATH=/usr/sbin:/usr/bin:/sbin:/bin
. "$HERE/../processes.sh"

! alive namespace || { echo "The rig in $STATE is up already." >&2; exit 1; }
if (exec 3<> "/dev/tcp/127.0.0.1/$API_PORT") 2> /dev/null; then
  echo "Port $API_PORT is taken; set API_PORT." >&2
  exit 1
fi
. "$HERE/configure.sh"

env -i PATH=$SYSTEM_PATH LANG=C.UTF-8 STATE="$STATE" VENV="$VENV" POLICY_PORT="$POLICY_PORT" \
  setsid unshare --net --mount --pid --fork --kill-child --mount-proc \
  bash "$HERE/init.sh" > "$STATE/log/namespace.log" 2>&1 < /dev/null &
record namespace $!
wait_for 20 "the namespaces" pgrep -P $!
INIT=$(pgrep -P $!)
record init "$INIT"
printf '#!/bin/sh\nexec nsenter -t %s -n -m -p env -i PATH=%s "$@"\n' "$INIT" $SYSTEM_PATH > "$STATE/inside"
chmod +x "$STATE/inside"

cd "$STATE/run"  # relative socket paths stay under the limit of 107 bytes
bridge() { setsid socat "$2" "$3" >> ../log/bridge.log 2>&1 < /dev/null & record "$1" $!; }
bridge api-bridge "TCP-LISTEN:$API_PORT,bind=127.0.0.1,fork,reuseaddr,backlog=128" UNIX-CONNECT:api.sock
bridge policy-bridge UNIX-LISTEN:policy.sock,fork,unlink-early "TCP:127.0.0.1:$POLICY_PORT"
if [ -n "${OWNER_PID:-}" ]; then
  setsid bash -c 'tail --pid "$1" -f /dev/null; bash "$2/down.sh" "$3"' - "$OWNER_PID" "$HERE" "$STATE" \
    > /dev/null 2>&1 < /dev/null &
fi

node_is_up() { "$STATE/inside" sinfo -h -o %t | grep -qE '^(idle|mix|alloc)$'; }
wait_for 120 "the Slurm node" node_is_up
wait_for 600 "the API server" curl -fsS --noproxy '*' "http://127.0.0.1:$API_PORT/api/health"
(. "$STATE/client.env"; sky check slurm) > ../log/check.log 2>&1
grep -q 'Slurm.*enabled' ../log/check.log || { cat ../log/check.log >&2; exit 1; }
echo "Ready in ${SECONDS}s: . $STATE/client.env"
