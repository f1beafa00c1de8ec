apiVersion: v1
kind: Service
metadata:
  name: coordinator
spec:
  # Headless, as a StatefulSet needs. Workers look the name up again at each reconnect.
  clusterIP: None
  selector:
    app.kubernetes.io/name: nqueens
    app.kubernetes.io/component: coordinator
  ports:
    - name: nqueens
      port: 7092
      targetPort: nqueens
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: coordinator
spec:
  serviceName: coordinator
  # A second one would have a volume and runs of its own.
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: nqueens
      app.kubernetes.io/component: coordinator
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        # Otherwise each mount would make the admin token readable by the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: coordinator
          image: nqueens
          args: [coordinator, --listen, "0.0.0.0:7092", --advertise, coordinator]
          env:
            # A variable, so that `kubectl exec coordinator-0 -- nqueens submit 24` has it too.
            - {name: NQUEENS_STATE, value: /state}
            - {name: NQUEENS_LOG_FORMAT, value: json}
            - name: NQUEENS_TOKEN
              valueFrom:
                secretKeyRef: {name: nqueens, key: token}
          ports:
            - {name: nqueens, containerPort: 7092}
          volumeMounts:
            - {name: state, mountPath: /state}
            # For a ledger from stdin.
            - {name: tmp, mountPath: /tmp}
          startupProbe:
            httpGet: {path: /healthz, port: nqueens}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /healthz, port: nqueens}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: nqueens}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
