#!/usr/bin/env bash
# deploy/kubernetes: a server-side dry run on a real kube-apiserver under the restricted pod policy, then
# the manifests' own arguments, variables and probes against the real program. No pod runs. Needs root.
# shellcheck source=deploy/tests/lib.sh
source "$(dirname "$0")/lib.sh"
need_apt openssl
need_conda kubernetes-server kubernetes-client etcd
isolate

start_api_server() {
    local secret
    secret=$(openssl rand -hex 16)
    echo "$secret,admin,admin,system:masters" >users.csv
    openssl genrsa -out accounts.key 2048 2>/dev/null
    background etcd.log etcd --data-dir etcd --unsafe-no-fsync
    background api.log kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certificates \
        --bind-address=127.0.0.1 --advertise-address=192.0.2.1 --endpoint-reconciler-type=none \
        --service-cluster-ip-range=198.51.100.0/24 --token-auth-file=users.csv --service-account-issuer=test \
        --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
    export KUBECONFIG=$SCRATCH/kubeconfig KUBECACHEDIR=$SCRATCH/kubecache
    {
        kubectl config set-cluster test --server=https://127.0.0.1:6443 --insecure-skip-tls-verify
        kubectl config set-credentials admin --token="$secret"
        kubectl config set-context test --cluster=test --user=admin --namespace=nqueens
        kubectl config use-context test
    } >/dev/null
    await 240 kube-apiserver kubectl get --raw /readyz
}

dry_run() {
    kubectl apply --dry-run=server --validate=strict --warnings-as-errors "$@"
}

# of KIND FILTER: jq on the manifest of that kind, as the server completed it.
of() {
    jq --raw-output --exit-status ".items[] | select(.kind == \"$1\") | $2" applied.json
}

# The policy is enforced on pods only, so one is made from the template.
pod_of() {
    of "$1" '.spec.template + {apiVersion: "v1", kind: "Pod"} | .metadata.name = "pod"
        | .spec.volumes = [.spec.containers[].volumeMounts[]? | {name, persistentVolumeClaim: {claimName: .name}}]'
}

# Sets `inside` to a command that runs nqueens with the container's variables, and `args` to its arguments.
read_container() {
    local variables
    mapfile -t args < <(of "$1" '.spec.template.spec.containers[0].args[]')
    mapfile -t variables < <(of "$1" "$(of Secret '{(.metadata.name): .data}') as \$secrets
        | .spec.template.spec.containers[0].env[] | .valueFrom as \$from | .name + \"=\" + (.value
            // (\$from.secretKeyRef | values | \$secrets[.name][.key] | @base64d | rtrimstr(\"\n\"))
            // {\"spec.nodeName\": \"node-1\"}[\$from.fieldRef.fieldPath])")
    inside=(env -i "${variables[@]/#NQUEENS_STATE=\//NQUEENS_STATE=$SCRATCH/root/}" "$NQUEENS")
}

start_api_server
cp -r "$ROOT/deploy/kubernetes" manifests
openssl rand -hex 32 >manifests/token

step "server-side dry run"
kubectl apply --filename manifests/namespace.yaml
kubectl create serviceaccount default
dry_run --kustomize manifests --output json >applied.json
expect "the kinds" "$(jq -r '[.items[].kind] | sort | join(" ")' applied.json)" \
    "Deployment Namespace Secret Service StatefulSet"
for kind in StatefulSet Deployment; do
    pod_of "$kind" | dry_run --filename -
    expect_failure "violates PodSecurity" dry_run --filename <(pod_of "$kind" | jq 'del(.spec.securityContext)')
done
expect_failure "unknown field" dry_run --filename <(pod_of Deployment | jq '.spec.misspelt = 1')
expect "the service's selector" "$(of Service .spec.selector)" "$(of StatefulSet .spec.template.metadata.labels)"

step "the manifests' arguments and variables"
echo "127.0.0.1 localhost $(of Service .metadata.name)" >/etc/hosts
volume=root$(of StatefulSet '.spec.template.spec.containers[0].volumeMounts[0].mountPath')
mkdir -p "$volume/lost+found"
read_container Deployment
background worker.log "${inside[@]}" "${args[@]}"
read_container StatefulSet
background coordinator.log "${inside[@]}" "${args[@]}"
for probe in startupProbe readinessProbe livenessProbe; do
    url=$(of StatefulSet ".spec.template.spec.containers[0] | .$probe.httpGet as \$get
        | \"http://127.0.0.1:\(.ports[] | select(.name == \$get.port).containerPort)\(\$get.path)\"")
    await 60 "the $probe" curl --fail "$url"
done
count_through "${inside[@]}"
expect "the worker's name and host" "$(status_of "$volume" '.workers[0] | .name + " " + .host')" "node-1 node-1"
jq --exit-status .level coordinator.log worker.log >/dev/null || fail "a log is not JSON"
step ok
