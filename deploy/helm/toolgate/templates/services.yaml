{{- range $name, $_ := include "toolgate.services" . | fromYaml }}
{{- $it := dict "root" $ "name" $name }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "toolgate.metadata" $it | nindent 2 }}
spec:
  selector:
    {{- include "toolgate.selector" $it | nindent 4 }}
  {{- if eq $name "gateway" }}
  ports: [{ name: http, port: 7400, targetPort: http }]
  {{- else }}
  # Headless, so that callers see every pod. Behind one address, a connection would keep all its calls on one pod.
  clusterIP: None
  # An unready pod still takes stops, reads and `resume`. Callers check health themselves, and prefer the ready ones.
  publishNotReadyAddresses: true
  ports: [{ name: grpc, port: 7401, targetPort: grpc }]
  {{- end }}
{{- end }}
