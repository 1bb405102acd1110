# Writes the rig's configuration into STATE. Sourced by up.sh.
ETC=$STATE/etc
mkdir -p "$STATE"/{etc/{cni,over},tmp,var/{lib,log},volumes,server/{.sky,.kube,modules},client}
chmod 1777 "$STATE/tmp"

# One self-signed certificate serves the API, and is the API server's pass to the kubelet.
(
  umask 077
  [ -s "$ETC/sa.key" ] || openssl genrsa -out "$ETC/sa.key" 2048 2> /dev/null
  [ -s "$ETC/tls.crt" ] || openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=lab -addext \
    "subjectAltName=IP:127.0.0.1,IP:$NODE_IP,IP:10.96.0.1,DNS:kubernetes.default.svc,DNS:kubernetes.default" \
    -keyout "$ETC/tls.key" -out "$ETC/tls.crt" 2> /dev/null
  [ -s "$ETC/tokens.csv" ] || echo "$(openssl rand -hex 24),admin,admin,system:masters" > "$ETC/tokens.csv"
  cat > "$STATE/kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: lab
clusters:
- name: lab
  cluster: {server: "https://127.0.0.1:$KUBE_PORT", certificate-authority-data: $(base64 -w0 "$ETC/tls.crt")}
users:
- {name: lab, user: {token: "$(cut -d, -f1 "$ETC/tokens.csv")"}}
contexts:
- {name: lab, context: {cluster: lab, user: lab, namespace: default}}
YAML
)

# Laid over /etc inside. ssh takes root's home from passwd, not from HOME.
awk -F: -v OFS=: -v home="$STATE/server" '$1 == "root" {$6 = home} 1' /etc/passwd > "$ETC/over/passwd"
printf '%s\n' '127.0.0.1 localhost' "$NODE_IP gpu-node-1" > "$ETC/over/hosts"
echo "nameserver $NODE_IP" > "$ETC/over/resolv.conf"

cat > "$ETC/containerd.toml" <<TOML
version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "/run/containerd/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost:5000/busybox:rig"
restrict_oom_score_adj = true  # no Pod ranks above the machine's other processes when memory runs out
disable_apparmor = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$ETC/cni"}
TOML
cat > "$ETC/cni/pods.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "isDefaultGateway": true,
  "hairpinMode": true, "ipam": {"type": "host-local", "dataDir": "/run/cni-ipam", "subnet": "10.244.0.0/24"}}]}
JSON
cat > "$ETC/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: $ETC/tls.crt}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
cgroupDriver: cgroupfs
cgroupsPerQOS: false  # it would hand Pods the 64 cores that it only seems to have
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
volumePluginDir: /var/lib/kubelet/volume-plugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
YAML
cat > "$ETC/Corefile" <<TEXT
cluster.local in-addr.arpa {
  bind $NODE_IP
  kubernetes cluster.local in-addr.arpa {
    kubeconfig $STATE/kubeconfig lab
  }
}
test {
  bind $NODE_IP
  hosts {
    $NODE_IP platform.test
  }
}
TEXT

# SkyPilot's server runs from a thin venv that borrows VENV's packages, and can import from server/modules.
SITE=$("$VENV/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
"$VENV/bin/python" -m venv --without-pip "$STATE/server-venv"
cp "$HERE/../loopback_probe.py" "$STATE/server/modules/"
printf '%s\n' "$SITE" "$STATE/server/modules" 'import loopback_probe' \
  'import atexit, gc; gc.set_threshold(200_000); atexit.register(gc.freeze)' \
  > "$STATE/server-venv${SITE#"$VENV"}/borrowed.pth"
cp "$STATE/kubeconfig" "$STATE/server/.kube/config"
[ -f "$STATE/server/.sky/config.yaml" ] || cp "$HERE/config.yaml" "$STATE/server/.sky/"
# SkyPilot downloads these tables when they are missing. The last one names its default images.
for home in server client; do
  tables=$STATE/$home/.sky/catalogs/v8
  mkdir -p "$tables"/{common,kubernetes}
  printf '%s\n' AcceleratorName,Clouds "H200,['Kubernetes']" > "$tables/common/accelerators.csv"
  printf '%s\n' GPU,MemoryGB,Manufacturer H200,141,NVIDIA > "$tables/common/metadata.csv"
  printf '%s\n' Tag,Region,OS,OSVersion,ImageId,CreationDate \
    skypilot:custom-{cpu,gpu}-ubuntu-2204-v2,,ubuntu,22.04,localhost:5000/job:rig,20260101 > "$tables/kubernetes/images.csv"
done
QUIET="SKYPILOT_DISABLE_USAGE_COLLECTION=1 AWS_EC2_METADATA_DISABLED=true OPENBLAS_NUM_THREADS=1"
QUIET+=" PYTHONPYCACHEPREFIX=$STATE/pycache"
touch "$STATE/server/extra.env"
cat > "$ETC/server.env" <<SHELL
export $QUIET HOME=$STATE/server PATH=$STATE/server-venv/bin:$VENV/bin:$RIG_PATH IS_SKYPILOT_SERVER=true
export SKYPILOT_POD_MEMORY_GB_LIMIT=9  # sizes its pools of workers and of controllers
export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0  # 0 means "do not isolate": the server builds its own wheel
. $STATE/server/extra.env
SHELL
cat > "$STATE/client.env" <<SHELL
export $QUIET HOME=$STATE/client PATH=$VENV/bin:$TOOLS:\$PATH KUBECONFIG=$STATE/kubeconfig
export SKYPILOT_API_SERVER_ENDPOINT=http://127.0.0.1:$API_PORT SKYPILOT_DISABLE_LOCAL_API_SERVER=1
SHELL
cp "$HERE"/{../processes.sh,init.sh,kubelet.sh,registry.py} "$ETC/"
