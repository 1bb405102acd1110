# The smallest job. Put your own cost owner in, and it runs anywhere, the local runner included.
name: hello
labels:
  showback_cost_owner_ref: search/ranking
resources:
  accelerators: H100:1
run: echo "Hello from $(hostname)"
