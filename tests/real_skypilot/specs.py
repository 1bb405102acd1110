"""The jobs that these tests run."""

LEAVES_A_FILE = """
envs: {API_KEY: a-key-that-must-stay-secret}
file_mounts: {~/note.txt: note.txt}
setup: |
  echo "the key is $API_KEY"
  cp ~/note.txt /mnt/huggingface-cache/note.txt
"""
FINDS_THE_FILE = """
setup: |
  until [ -s "$HF_HOME/note.txt" ]; do sleep 1; done
  cat "$HF_HOME/note.txt"
  exit 7
"""
NAMELESS = """
resources:
  accelerators: H100:1
  labels: {showback_cost_owner_ref: vision/detection}
run: echo hello from sky
"""
PIPELINE = """
name: pipe
---
name: prepare
resources:
  labels: {showback_cost_owner_ref: search/indexing}
run: echo prepared
---
name: train
resources:
  accelerators: H100:1
  labels: {showback_cost_owner_ref: search/ranking}
run: echo trained
"""
# A team of its own, so that the short rule meets no other test's jobs.
SPEECH_TEAM = """
users: [{username: eng6}]
teams:
  - name: speech
    cost_owners: [speech/tts]
    members: [eng6]
    reaper: {window_minutes: 0.5, grace_minutes: 0.25, startup_minutes: 0}
"""


def speech_spec(name, use, run="sleep 3600", labels=""):
    return f"""
name: {name}
resources:
  accelerators: H100:1
  labels: {{showback_cost_owner_ref: speech/tts{labels}}}
envs: {{GPU_USE: "{use}"}}
run: {run}
"""
