# A machine to work on. It needs no `run`, and ends with its lifetime.
name: dev-box
labels:
  showback_cost_owner_ref: search/ranking
  dev: "true"
resources:
  accelerators: H100:1
setup: pip install jupyterlab
