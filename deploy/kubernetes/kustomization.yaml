# Make the worker token once, then apply:
#
#   (umask 077; openssl rand -hex 32 > deploy/kubernetes/token)
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: nqueens
resources:
  - namespace.yaml
  - coordinator.yaml
  - worker.yaml
secretGenerator:
  - name: nqueens
    files: [token]
images:
  # Built from deploy/containers/Dockerfile. Put your registry in newName.
  - name: nqueens
    newName: nqueens
    newTag: 0.3.0
# Scale here, since each apply undoes a `kubectl scale`.
replicas:
  - name: worker
    count: 4
