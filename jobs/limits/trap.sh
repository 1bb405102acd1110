# gpuplatform: at a limit, this shell waits until its programs have saved their work, and starts no more.
gpuplatform_stop=~/.gpuplatform-stop-$(uname -n)
rmdir "$gpuplatform_stop" "$gpuplatform_stop-saved" 2>/dev/null || true
{ echo "${SKYPILOT_NUM_NODES:-1} $(cat /proc/$$/stat)" >>~/".gpuplatform-run-$(uname -n)"; } 2>/dev/null || true
# It exits with 0, as SkyPilot kills the other nodes' programs when one node fails.
trap 'if [ -d "$gpuplatform_stop" ]; then
  until [ -d "$gpuplatform_stop-saved" ]; do sleep 0.2; done
  exit 0
fi' TERM
