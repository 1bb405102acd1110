# Writes the rig's configuration into STATE. Sourced by up.sh.
ETC=$STATE/etc
SITE=$("$VENV/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
COMMON="SKYPILOT_DISABLE_USAGE_COLLECTION=1 AWS_EC2_METADATA_DISABLED=true OPENBLAS_NUM_THREADS=1"
COMMON+=" PYTHONPYCACHEPREFIX=$STATE/pycache"
mkdir -p "$STATE"/{bin,tmp,etc/slurm,spool/{ctld,d},node,server/{.sky,.slurm,modules},shared,client}
chmod 1777 "$STATE/tmp"

for key in host_key user_key; do [ -f "$ETC/$key" ] || ssh-keygen -q -t ed25519 -N '' -f "$ETC/$key"; done
[ -f "$ETC/munge.key" ] || (umask 077; head -c 128 /dev/urandom > "$ETC/munge.key")
# SkyPilot edits the login user's ~/.ssh and ~/.bashrc, so root has another home inside.
awk -F: -v OFS=: -v home="$STATE/node" '$1 == "root" {$2 = "*"; $6 = home; $7 = "/bin/bash"} 1' \
  /etc/passwd > "$ETC/passwd"
cat > "$ETC/sshd_config" <<EOF
ListenAddress 127.0.0.1:2222
HostKey $ETC/host_key
AuthorizedKeysFile $ETC/user_key.pub
PermitRootLogin prohibit-password
PasswordAuthentication no
KbdInteractiveAuthentication no
UsePAM no
StrictModes no
PidFile none
MaxSessions 200
MaxStartups 200
SetEnv $COMMON
EOF

cat > "$ETC/slurm/slurm.conf" <<EOF
ClusterName=lab
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
StateSaveLocation=$STATE/spool/ctld
SlurmdSpoolDir=$STATE/spool/d
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
ReturnToService=2
KillWait=5
GresTypes=gpu
TaskProlog=$ETC/task-prolog
NodeName=localhost NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=64 RealMemory=524288 Gres=gpu:H100:8
PartitionName=gpu Nodes=localhost Default=YES MaxTime=INFINITE State=UP
EOF
echo 'NodeName=localhost Name=gpu Type=H100 File=/run/gpu/nvidia[0-7]' > "$ETC/slurm/gres.conf"

# SkyPilot starts Python and imports itself for every step and every poll, which is most of the rig's CPU
# time. Collecting garbage less often, and not at exit, saves about a quarter of that.
printf '%s\n' "$SITE" 'import atexit, gc; gc.set_threshold(200_000); atexit.register(gc.freeze)' > "$ETC/borrowed.pth"

# Allocations that start together on one node choose the same port for their skylets, and each loser restarts
# for ever, taking a core. Nothing calls that port while SkyPilot's gRPC is off, so any free one will do.
echo 'import sys; "sky.skylet.skylet" in sys.orig_argv and sys.argv.append("--port=0")' >> "$ETC/borrowed.pth"

# Each allocation gets a fresh HOME, and downloads uv, Python and SkyPilot's dependencies unless
# HOME/.local/bin/uv answers. The stand-in's "venv" borrows VENV's packages, and its "pip" does nothing.
cat > "$ETC/task-prolog" <<EOF
#!/bin/sh
home=$STATE/node/.sky_clusters/\$SLURM_JOB_NAME
[ -d "\$home" ] && [ ! -e "\$home/.local/bin/uv" ] || exit 0
mkdir -p "\$home/.local/bin" && ln -sf $ETC/uv "\$home/.local/bin/uv"
exit 0
EOF
cat > "$ETC/uv" <<EOF
#!/bin/bash
case \$1 in
  -V) echo "uv 0 (offline stand-in)" ;;
  pip) ;;
  venv) for a; do case \$a in */skypilot-runtime) dir=\$a ;; esac; done
        [ -n "\$dir" ] || exit 1
        $VENV/bin/python -m venv --without-pip "\$dir"
        cat $ETC/borrowed.pth > "\$dir${SITE#"$VENV"}/borrowed.pth" ;;
  run) shift; while [[ \$1 == --* ]]; do shift; done; PATH=\$VIRTUAL_ENV/bin:\$PATH exec "\$@" ;;
  *) echo "uv stand-in: unsupported: \$*" >&2; exit 1 ;;
esac
EOF
chmod +x "$ETC/task-prolog" "$ETC/uv"

# The server runs from a thin venv that borrows VENV's packages too, and can import from server/modules.
"$VENV/bin/python" -m venv --without-pip "$STATE/server-venv"
cp "$HERE/../loopback_probe.py" "$STATE/server/modules/"
printf '%s\n' "$STATE/server/modules" 'import loopback_probe' | cat "$ETC/borrowed.pth" - \
  > "$STATE/server-venv${SITE#"$VENV"}/borrowed.pth"
printf 'Host lab\n  HostName 127.0.0.1\n  Port 2222\n  User root\n  IdentityFile %s\n' "$ETC/user_key" \
  > "$STATE/server/.slurm/config"
# SkyPilot downloads these two tables when they are missing.
for home in server client; do
  tables=$STATE/$home/.sky/catalogs/v8/common
  mkdir -p "$tables"
  printf '%s\n' AcceleratorName,Clouds "H100,['Slurm']" > "$tables/accelerators.csv"
  printf '%s\n' GPU,MemoryGB,Manufacturer H100,80,NVIDIA > "$tables/metadata.csv"
done
[ -f "$STATE/server/.sky/config.yaml" ] || cp "$HERE/config.yaml" "$STATE/server/.sky/config.yaml"
touch "$STATE/server/extra.env"
cat > "$ETC/server.env" <<EOF
export $COMMON HOME=$STATE/server PATH=$STATE/server-venv/bin:$VENV/bin:$SYSTEM_PATH IS_SKYPILOT_SERVER=true
export SKYPILOT_POD_MEMORY_GB_LIMIT=9  # sizes its pool of workers; beyond the pool, each request starts a process
export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0  # 0 means "do not isolate": the server builds its own wheel
. $STATE/server/extra.env
EOF
cat > "$STATE/client.env" <<EOF
export $COMMON HOME=$STATE/client PATH=$VENV/bin:\$PATH
export SKYPILOT_API_SERVER_ENDPOINT=http://127.0.0.1:$API_PORT SKYPILOT_DISABLE_LOCAL_API_SERVER=1
EOF
