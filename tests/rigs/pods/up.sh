#!/usr/bin/env bash
# Start a one-node Kubernetes whose Pods run, with 8 pretend H200s and a SkyPilot API server.
#   up.sh STATE_DIR VENV CACHE_DIR TOOLS_DIR      (needs root, amd64 and cgroup v1)
# CACHE_DIR is that of images.sh. TOOLS_DIR holds Kubernetes' programs, etcd and coredns.
# Optional: API_PORT, KUBE_PORT, POLICY_PORT, and OWNER_PID, a process with whose end the rig stops.
# Then: `. STATE_DIR/client.env; kubectl get pods`, `STATE_DIR/inside COMMAND`, `down.sh STATE_DIR`.
#
# It runs in private network, mount, pid, cgroup, IPC and UTS namespaces. Three bridges cross over:
#   outside 127.0.0.1:API_PORT    -> SkyPilot
#   outside 127.0.0.1:KUBE_PORT   -> Kubernetes
#   inside  *:POLICY_PORT         -> outside 127.0.0.1:POLICY_PORT, the platform
# There is no default route, and privileged Pods are refused. A Pod may still mount this machine's files and
# read them: it is a test rig, not a sandbox.
set -euo pipefail
[ $# -eq 4 ] || { echo "usage: $0 STATE_DIR VENV CACHE_DIR TOOLS_DIR" >&2; exit 2; }
mkdir -p "$1"/{run,log}
STATE=$(realpath "$1") VENV=$(realpath "$2") CACHE=$(realpath "$3") TOOLS=$(realpath "$4")
HERE=$(dirname "$(realpath "$0")")
API_PORT=${API_PORT:-46680} POLICY_PORT=${POLICY_PORT:-46681} KUBE_PORT=${KUBE_PORT:-46643} NODE_IP=10.244.0.1
RIG_PATH=$TOOLS:/usr/sbin:/usr/bin:/sbin:/bin
. "$HERE/../processes.sh"
fail() { echo "$*" >&2; exit 1; }

! alive namespace || fail "The rig in $STATE is up already."
for tool in etcd kube-{apiserver,controller-manager,scheduler,proxy} kubelet kubectl coredns containerd runc iptables \
  ip socat nc rsync ssh openssl curl /usr/lib/cni/bridge; do
  PATH=$RIG_PATH command -v $tool > /dev/null || fail "$tool is missing."
done
[ -e "$CACHE/images/busybox" ] || fail "$CACHE has no images: run images.sh."
[ -e /sys/fs/cgroup/cpu/cpu.shares ] || fail "The rig needs cgroup v1."
for port in "$API_PORT" "$KUBE_PORT"; do
  ! (exec 3<> "/dev/tcp/127.0.0.1/$port") 2> /dev/null || fail "Port $port is taken; set API_PORT and KUBE_PORT."
done
"$HERE/down.sh" "$STATE"  # whatever a rig that was killed left behind
trap '[ $? -eq 0 ] || "$HERE/down.sh" "$STATE"' EXIT
. "$HERE/configure.sh"

# A cgroup below the caller's own in each hierarchy, so that the caller's limits still hold.
while read -r dir type options; do
  [ "$type" = cgroup ] && key=$(cut -d, -f2 <<< "$options") || key=
  parent=$dir$(awk -F: -v key="$key" 'index("," $2 ",", "," key ",") {print $3}' /proc/self/cgroup)
  own=${parent%/}/pods-rig-$$
  mkdir "$own"
  echo "$own" >> "$STATE/run/cgroups"
  for file in cpuset.{cpus,mems}; do [ ! -e "$own/$file" ] || cat "$parent/$file" > "$own/$file"; done
  # It would otherwise weigh as one process, and beside other work SkyPilot's status checks would time out.
  [ ! -e "$own/cpu.shares" ] || echo 8192 > "$own/cpu.shares"
done < <(findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS)

(
  while read -r own; do echo $BASHPID > "$own/cgroup.procs"; done < "$STATE/run/cgroups"
  exec env -i PATH="$RIG_PATH" LANG=C.UTF-8 HOME=/tmp STATE="$STATE" VENV="$VENV" CACHE="$CACHE" NODE_IP=$NODE_IP \
    KUBE_PORT="$KUBE_PORT" POLICY_PORT="$POLICY_PORT" \
    setsid unshare --net --mount --pid --cgroup --ipc --uts --fork --kill-child --mount-proc bash "$STATE/etc/init.sh"
) > "$STATE/log/namespace.log" 2>&1 < /dev/null &
record namespace $!
wait_for 20 "the namespaces" pgrep -P $!
INIT=$(pgrep -P $!)
record init "$INIT"
printf '#!/bin/sh\nexec nsenter -t %s -n -m -p -u -i -C env -i PATH=%s HOME=/tmp "$@"\n' "$INIT" "$RIG_PATH" > "$STATE/inside"
chmod +x "$STATE/inside"

cd "$STATE/run"  # a socket's path may have only 107 bytes
bridge() { setsid socat "$2" "$3" >> ../log/bridge.log 2>&1 < /dev/null & record "$1" $!; }
bridge api-bridge "TCP-LISTEN:$API_PORT,bind=127.0.0.1,fork,reuseaddr,backlog=128" UNIX-CONNECT:api.sock
bridge kube-bridge "TCP-LISTEN:$KUBE_PORT,bind=127.0.0.1,fork,reuseaddr,backlog=128" UNIX-CONNECT:kube.sock
bridge policy-bridge UNIX-LISTEN:policy.sock,fork,unlink-early "TCP:127.0.0.1:$POLICY_PORT"
if [ -n "${OWNER_PID:-}" ]; then
  setsid bash -c 'tail --pid "$1" -f /dev/null; "$2/down.sh" "$3"' - "$OWNER_PID" "$HERE" "$STATE" \
    > /dev/null 2>&1 < /dev/null &
fi

. "$STATE/client.env"
node_has() { kubectl get node gpu-node-1 -o "jsonpath=$1" | grep -qx "$2"; }
kubelet_started() { ! alive init || kubectl --request-timeout 5s get lease -n kube-node-lease gpu-node-1; }
wait_for 300 "the kubelet" kubelet_started
alive init || fail "$(cat "$STATE/log/namespace.log")"
wait_for 120 "the node" node_has '{.status.conditions[?(@.type=="Ready")].status}' True
kubectl patch node gpu-node-1 --subresource status -p '{"status": {"capacity": {"nvidia.com/gpu": "8"}}}' > /dev/null
wait_for 60 "the GPUs" node_has '{.status.allocatable.nvidia\.com/gpu}' 8
wait_for 60 "the controllers" kubectl get serviceaccount default
echo "Kubernetes is ready after ${SECONDS}s"

"$STATE/inside" ctr -n k8s.io images pull --plain-http localhost:5000/job:rig > ../log/pull.log 2>&1 &
pull=$!
wait_for 600 "SkyPilot" curl -fsS --noproxy '*' "http://127.0.0.1:$API_PORT/api/health"
# On loopback, where it asks for no sign-in.
"$STATE/inside" bash -c '. "$0"; SKYPILOT_API_SERVER_ENDPOINT=http://127.0.0.1:46580 sky check kubernetes' \
  "$STATE/client.env" > ../log/check.log 2>&1 || true
grep -q 'Kubernetes.*enabled' ../log/check.log || fail "$(cat ../log/check.log)"
wait $pull || fail "$(tail -n 3 ../log/pull.log)"
echo "Ready after ${SECONDS}s: . $STATE/client.env"
