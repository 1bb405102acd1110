# JupyterLab on a GPU, reached through ssh and locked with a token.
name: notebook
labels:
  showback_cost_owner_ref:
  dev: "true"
resources:
  accelerators: {T4:1, L4:1, A10:1, A100:1, H100:1, H200:1}
envs:
  PORT: "8888"
setup: |
  python3 -m venv .venv || ~/.local/bin/uv venv --seed --allow-existing .venv
  .venv/bin/python -m pip install --quiet jupyterlab torch
run: |
  # Your team can read the log, so the token stays in a file that only you can read.
  export JUPYTER_TOKEN_FILE=$HOME/.jupyter-token
  (umask 077 && .venv/bin/python -c 'import secrets; print(secrets.token_hex(24), end="")' > "$JUPYTER_TOKEN_FILE") || exit 1
  echo "Add  -L $PORT:localhost:$PORT  to the ssh command under Connect, and open http://localhost:$PORT/lab"
  echo "For the token, run this in that shell:  cat $JUPYTER_TOKEN_FILE"
  source .venv/bin/activate
  python -m jupyterlab --ip 127.0.0.1 --port "$PORT" --port-retries 0 --no-browser --allow-root --log-level WARN
