allowed_clouds: [kubernetes]
jobs: {controller: {consolidation_mode: true}}
serve: {controller: {consolidation_mode: true}}
kubernetes: {allowed_contexts: [lab], provision_timeout: 300, ports: podip}
