# The agent makes a CA and a serving certificate for a webhook, keeps the CA in the webhook's configuration,
# and rotates both. Mount the Secret policy/webhook-tls in the pods behind the Service policy/webhook.
apiVersion: v1
kind: Namespace
metadata:
  name: policy
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
  labels: { app: policy }
webhooks:
  - name: pods.policy.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector:
      matchLabels: { policy.example.com/enforce: "true" }
    rules:
      - { apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE] }
    clientConfig:
      service: { namespace: policy, name: webhook, path: /validate }
---
apiVersion: farspoke.io/v1alpha1
kind: CAInjection
metadata:
  name: policy-webhook
spec:
  source: { kind: Secret, namespace: policy, name: webhook-tls }
  targetSelector:
    matchLabels: { app: policy }
  service: { namespace: policy, name: webhook }
  issue: { validity: 8760h, renewBefore: 720h } # Leave this out to inject a CA that something else keeps.
