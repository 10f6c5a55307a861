{{/* The parts that every pod has. Each takes a dict of `root`, `name`, `needs` and `settings`. */}}

{{- define "toolgate.pod" -}}
automountServiceAccountToken: false
# Kubernetes would otherwise add TOOLGATE_ variables of its own, one set for each Service.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick .settings "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "toolgate.container" -}}
{{- $image := .root.Values.image -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
resources: {{ toJson .settings.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{- define "toolgate.env" -}}
{{- $tls := .root.Values.tls }}
{{- range .needs.calls }}
- name: TOOLGATE_{{ upper . }}_URL
  value: {{ ternary "https" "http" $tls.enabled }}://{{ include "toolgate.host" (dict "root" $.root "name" .) }}:7401
{{- end }}
{{- range .needs.secrets }}
- { name: TOOLGATE_{{ upper . | replace "-" "_" }}_FILE, value: /etc/toolgate/secrets/{{ . }} }
{{- end }}
{{- if $tls.enabled }}
- { name: TOOLGATE_TLS_CERT, value: /etc/toolgate/tls/tls.crt }
- { name: TOOLGATE_TLS_KEY, value: /etc/toolgate/tls/tls.key }
- { name: TOOLGATE_TLS_CA, value: /etc/toolgate/tls/ca.crt }
{{- with $tls.serverName }}
- { name: TOOLGATE_TLS_SERVER_NAME, value: {{ quote . }} }
{{- end }}
{{- else }}
- { name: TOOLGATE_PRIVATE_NETWORK, value: "true" }
{{- end }}
{{- end }}

{{- define "toolgate.mounts" -}}
{{- if .needs.secrets }}
- { name: secrets, mountPath: /etc/toolgate/secrets, readOnly: true }
{{- end }}
{{- if .root.Values.tls.enabled }}
- { name: tls, mountPath: /etc/toolgate/tls, readOnly: true }
{{- end }}
{{- range .settings.volumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "toolgate.volumes" -}}
{{- with .needs.secrets }}
- name: secrets
  secret:
    secretName: {{ quote $.root.Values.secrets.name }}
    defaultMode: 288 # 0440
    items:
      {{- range . }}
      - { key: {{ ternary ($.settings.databaseUrlKey | default .) . (eq . "database-url") | quote }}, path: {{ . }} }
      {{- end }}
{{- end }}
{{- if .root.Values.tls.enabled }}
- name: tls
  secret:
    secretName: {{ .root.Values.tls.existingSecret | default (printf "%s-tls" (include "toolgate.name" .)) | quote }}
    defaultMode: 288 # 0440
{{- end }}
{{- range .settings.volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}
