{{- with .Values.allowFrom }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "gpuplatform.name" $ }}
  labels:
    {{- include "gpuplatform.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gpuplatform.selector" $ | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson . }}
      ports: [{port: http}]
{{- end }}
