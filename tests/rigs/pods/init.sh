#!/usr/bin/env bash
# Pid 1 of the rig's namespaces. Started by up.sh.
set -euo pipefail
[ $$ -eq 1 ] || { echo "Only up.sh may start this." >&2; exit 2; }
ETC=$STATE/etc
. "$ETC/processes.sh"

# Files: the machine's are read-only, and whatever is written lands in STATE or in memory.
exec 7< "$CACHE" 8< "$STATE" 9< "$VENV"
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
for dir in var/lib var/log tmp; do mount --no-canonicalize --bind /proc/self/fd/8/$dir /$dir; done
mkdir -p "$STATE" "$CACHE" "$VENV"
mount --no-canonicalize --bind /proc/self/fd/8 "$STATE"
mount --no-canonicalize --bind /proc/self/fd/7 "$CACHE"
mount --no-canonicalize --bind /proc/self/fd/9 "$VENV"
exec 7<&- 8<&- 9<&-
mount -t overlay overlay -o "lowerdir=$ETC/over:/etc" /etc
for dir in "$CACHE" "$VENV" /; do mount -o remount,bind,ro "$dir"; done
helper=$(echo "$VENV"/lib/*/site-packages/sky/utils/kubernetes/rsync_helper.sh)
cp -p "$helper" /run/rsync_helper.sh  # with a newer date, SkyPilot would rebuild its wheel for every launch
mount --bind /run/rsync_helper.sh "$helper"  # SkyPilot runs chmod on it before every copy
mount --make-shared /var/lib  # the kubelet mounts Pods' volumes here, and containerd must see them
mount --make-shared /run
cd "$STATE"

# Cgroups: each hierarchy is mounted afresh, which shows only the rig's own subtree.
hierarchies=$(findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS)
umount --recursive --lazy /sys
mount -t sysfs sysfs /sys
mount -o remount,bind,ro /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
while read -r dir type options; do
  mkdir "$dir"
  mount -t "$type" -o "$options" cgroup "$dir"
done <<< "$hierarchies"
mkdir /sys/fs/cgroup/cpu/k8s.io
echo 4096 > /sys/fs/cgroup/cpu/k8s.io/cpu.shares  # all Pods together weigh as four processes

# Kernel settings: those of the whole machine are read-only, and the ones that a kubelet sets are plain files.
for dir in /proc/sys/{vm,kernel,fs}; do mount --bind -o ro $dir $dir; done
for name in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
  install -D -m 644 /dev/null /run/sysctl/$name
  cat /proc/sys/$name > /run/sysctl/$name
  mount --bind /run/sysctl/$name /proc/sys/$name
done

# Network: loopback and the Pods' bridge. There is no default route, and no link to the outside.
hostname gpu-node-1
ip link set lo up
ip link add pods address 02:00:00:00:00:01 type bridge
ip addr add "$NODE_IP/24" dev pods
ip link set pods up
ip route add 10.96.0.0/16 dev pods

start() { { "${@:2}" >> "log/$1.log" 2>&1 || true; echo "$1 has ended; see $STATE/log/$1.log"; } & }
start bridge env -C run socat UNIX-LISTEN:kube.sock,fork,unlink-early,backlog=128 "TCP:127.0.0.1:$KUBE_PORT"
# To the node's address, because SkyPilot asks no sign-in of callers on loopback.
start bridge env -C run socat UNIX-LISTEN:api.sock,fork,unlink-early,backlog=128 "TCP:$NODE_IP:46580"
start bridge env -C run socat "TCP-LISTEN:$POLICY_PORT,fork,reuseaddr" UNIX-CONNECT:policy.sock
start registry "$VENV/bin/python" "$ETC/registry.py" serve "$CACHE/images" 5000
start probe socat TCP-LISTEN:46579,bind=127.0.0.1,fork,reuseaddr TCP:127.0.0.1:5000  # for loopback_probe.py
start containerd containerd --config "$ETC/containerd.toml"
start etcd etcd --data-dir /var/lib/etcd --unsafe-no-fsync --log-level warn \
  --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
start apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --secure-port "$KUBE_PORT" \
  --advertise-address "$NODE_IP" --service-cluster-ip-range 10.96.0.0/16 \
  --tls-cert-file "$ETC/tls.crt" --tls-private-key-file "$ETC/tls.key" \
  --token-auth-file "$ETC/tokens.csv" --authorization-mode RBAC --service-account-issuer lab \
  --service-account-key-file "$ETC/sa.key" --service-account-signing-key-file "$ETC/sa.key" \
  --kubelet-client-certificate "$ETC/tls.crt" --kubelet-client-key "$ETC/tls.key" \
  --kubelet-preferred-address-types InternalIP

# The server has a pid namespace of its own, or it would take the Pods' SkyPilot processes for its own.
start skypilot unshare --pid --fork --kill-child --mount-proc bash -c '
  . "$STATE/etc/server.env"; cd
  python -m sky.server.server --host 0.0.0.0 --port 46580 & wait $!'

wait_for 300 "Kubernetes" curl -fsS --max-time 5 --cacert "$ETC/tls.crt" "https://127.0.0.1:$KUBE_PORT/readyz"
start controllers kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
  --root-ca-file "$ETC/tls.crt" --service-account-private-key-file "$ETC/sa.key" \
  --flex-volume-plugin-dir /var/lib/kubelet/volume-plugins --node-monitor-grace-period 10m
start scheduler kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
start kubelet unshare --mount --propagation unchanged bash "$ETC/kubelet.sh"
start proxy kube-proxy --kubeconfig kubeconfig --cluster-cidr 10.244.0.0/24 --oom-score-adj 0 \
  --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
start dns coredns -conf "$ETC/Corefile"
wait -n  # the rig ends with any of its parts
