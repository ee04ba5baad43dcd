# All that `harrier run --on kubernetes` needs, in the namespace of its pods. Bind it to whoever runs Harrier.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: harrier
rules:
  # kubectl watches a Job until its deletion is through.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete, get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  # Over a WebSocket an exec is a get.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  # To say why a pod does not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
