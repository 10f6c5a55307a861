{{- if .Values.manifests }}
{{- $needs := (include "toolgate.components" . | fromYaml).apply }}
{{- $it := dict "root" . "name" "apply" "needs" $needs "settings" .Values.defaults }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "toolgate.metadata" $it | nindent 2 }}
data:
  {{- range $name, $text := .Values.manifests }}
  {{ $name }}.yaml: {{ quote $text }}
  {{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "toolgate.metadata" $it | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    # It stays until the next one, since its log says what changed or what is wrong.
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  # The registry may not be up yet, and applying twice changes nothing.
  backoffLimit: 5
  template:
    metadata:
      labels:
        {{- include "toolgate.selector" $it | nindent 8 }}
      annotations: {{ toJson .Values.defaults.podAnnotations }}
    spec:
      {{- include "toolgate.pod" $it | nindent 6 }}
      restartPolicy: Never
      containers:
        {{- range $name, $_ := .Values.manifests }}
        - name: apply-{{ $name }}
          {{- include "toolgate.container" $it | nindent 10 }}
          args: [apply, /etc/toolgate/manifests/{{ $name }}.yaml]
          env:
            {{- include "toolgate.env" $it | trim | nindent 12 }}
          volumeMounts:
            {{- include "toolgate.mounts" $it | trim | nindent 12 }}
            - { name: manifests, mountPath: /etc/toolgate/manifests, readOnly: true }
        {{- end }}
      volumes:
        {{- include "toolgate.volumes" $it | trim | nindent 8 }}
        - name: manifests
          configMap: { name: {{ include "toolgate.name" $it }} }
{{- end }}
