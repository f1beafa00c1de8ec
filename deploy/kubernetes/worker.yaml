# A worker opens no port, so it has no probes: one that hangs loses its leases to the others.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: nqueens
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
    spec:
      terminationGracePeriodSeconds: 10
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: nqueens
          args: [worker, --coordinator, coordinator]
          env:
            # The node, not the pod: a machine must not audit itself, or escape a shut-out in a new pod.
            - name: NQUEENS_HOST
              valueFrom: &node
                fieldRef: {fieldPath: spec.nodeName}
            - name: NQUEENS_NAME
              valueFrom: *node
            - {name: NQUEENS_LOG_FORMAT, value: json}
            - name: NQUEENS_TOKEN
              valueFrom:
                secretKeyRef: {name: nqueens, key: token}
          # The worker takes its threads and its memory from these limits.
          resources:
            requests: &size {cpu: "4", memory: 2560Mi}
            limits: *size
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
