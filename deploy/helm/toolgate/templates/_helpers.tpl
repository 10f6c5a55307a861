{{/* What each service calls, reads from the Secret, and reaches outside the release. All else follows from this. */}}
{{- define "toolgate.services" -}}
{{- $serviceTokens := ternary "service-token, second-service-token" "service-token" (.Values.secrets.secondServiceToken | default false) -}}
gateway:
  calls: [gating, assistant, registry]
  secrets: []
  reaches: []
assistant:
  calls: [gating, ratelimit]
  secrets: [database-url, {{ $serviceTokens }}]
  reaches: [postgres, model]
gating:
  # Operators' commands run in its pods, and `explain` calls gating itself.
  calls: [registry, ratelimit, audit, gating]
  secrets: [redis-url, master-key, operator-token, {{ $serviceTokens }} {{- if .Values.secrets.nextMasterKey }}, next-master-key{{ end }}]
  reaches: [redis, apps]
registry:
  calls: [ratelimit, audit]
  secrets:
    - database-url
    - master-key
    - operator-token
    {{- range splitList ", " $serviceTokens }}
    - {{ . }}
    {{- end }}
    {{- if .Values.secrets.nextMasterKey }}
    - next-master-key
    {{- end }}
    {{- if and .Values.oidc.issuer .Values.oidc.hasClientSecret }}
    - oidc-client-secret
    {{- end }}
  reaches: [postgres, oidc, clientMetadata]
ratelimit:
  calls: []
  secrets: [redis-url, {{ $serviceTokens }}]
  reaches: [redis]
audit:
  calls: []
  secrets: [database-url, audit-key, operator-token, {{ $serviceTokens }}]
  reaches: [postgres]
{{- end }}

{{/* The services, and the job that applies manifests if there are any. */}}
{{- define "toolgate.components" -}}
{{ include "toolgate.services" . }}
{{- if .Values.manifests }}
apply:
  calls: [registry]
  secrets: [operator-token]
  reaches: []
{{- end }}
{{- end }}

{{- define "toolgate.release" -}}
{{ ternary .Release.Name (printf "%s-toolgate" .Release.Name) (contains "toolgate" .Release.Name) | trunc 53 | trimSuffix "-" }}
{{- end }}

{{- define "toolgate.publicUrl" -}}
{{ .Values.publicUrl | default (ternary (printf "https://%s" .Values.ingress.host) "http://127.0.0.1:7400" .Values.ingress.enabled) }}
{{- end }}

{{/* The templates below take a dict of `root` and the component's `name`. */}}

{{- define "toolgate.name" -}}
{{ include "toolgate.release" .root }}-{{ .name }}
{{- end }}

{{- define "toolgate.host" -}}
{{ include "toolgate.name" . }}.{{ .root.Release.Namespace }}.svc
{{- end }}

{{- define "toolgate.settings" -}}
{{ mergeOverwrite (deepCopy .root.Values.defaults) (get .root.Values.services .name | default dict) | toYaml }}
{{- end }}

{{- define "toolgate.selector" -}}
app.kubernetes.io/name: toolgate
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{- define "toolgate.metadata" -}}
name: {{ include "toolgate.name" . }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "toolgate.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
  {{- with .labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
