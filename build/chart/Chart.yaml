apiVersion: v2
name: farspoke
description: Fan-out, CA injection and bundles for edge Kubernetes clusters, and the hub that they dial
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
