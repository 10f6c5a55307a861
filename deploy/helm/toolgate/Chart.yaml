apiVersion: v2
name: toolgate
description: A gateway that lets an AI work inside an existing app as the person who asked, and never beyond them
type: application
version: 0.1.0
appVersion: 0.1.0
# gRPC probes, and the eviction policy of disruption budgets.
kubeVersion: ">=1.27.0-0"
