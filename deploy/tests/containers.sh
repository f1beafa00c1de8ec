#!/usr/bin/env bash
# deploy/containers without a Docker engine: `docker-compose config`; the Dockerfile's first stage run on
# this machine and its last built by buildah; then the compose file's commands, with eight workers, inside
# the image's files. Needs root. NQUEENS_BIN, a static program, stands in for the release build.
# shellcheck source=deploy/tests/lib.sh
source "$(dirname "$0")/lib.sh"
need_apt buildah ca-certificates
need_conda docker-compose

dockerfile=$ROOT/deploy/containers/Dockerfile

# Leaves in stage/ what the first stage would hold.
run_first_stage() {
    local source=$SCRATCH/stage/src command
    mkdir -p "$source"
    # shellcheck disable=SC2046 # The patterns are to be expanded.
    (cd "$ROOT" && cp -r --parents $(sed -n 's/^!//p' .dockerignore) "$source")
    while read -r command; do
        if [[ $command == *"cargo install"* && -n ${NQUEENS_BIN:-} ]]; then
            install -D "$NQUEENS_BIN" "$source/out/usr/bin/nqueens"
        else
            (cd "$source" && CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$ROOT/target} sh -ec "$command")
        fi
    done < <(sed -n 's/^RUN //p' "$dockerfile")
    NQUEENS_BIN=$source/out/usr/bin/nqueens
}

buildah() {
    command buildah --root "$SCRATCH/images" --runroot /run/images --storage-driver vfs "$@"
}

compose() {
    docker-compose --file "$ROOT/deploy/containers/compose.yaml" "$@"
}

# Sets `inside` to a command that enters the image as a service's user, with its variables, and `args`
# to the service's whole command.
read_service() {
    local variables user
    mapfile -t variables < <(jq -r '.Env[]' image.json &&
        jq -r ".services.$1.environment | to_entries[] | \"\(.key)=\(.value)\"" compose.json)
    mapfile -t args < <(jq -r '.Entrypoint[]' image.json && jq -r ".services.$1.command[]" compose.json)
    user=$(jq -r .User image.json)
    inside=(env -i "${variables[@]}" "$(command -v chroot)" --userspec="$user" --groups= "$files")
}

run_first_stage
isolate

step "docker-compose config"
expect_failure "export a secret" compose config
NQUEENS_TOKEN=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ') compose config --format json >compose.json
expect "what would stop workers from scaling" \
    "$(jq -c '.services.worker | [.container_name, .ports, .volumes] | map(values)' compose.json)" "[]"
expect "the Dockerfile" "$(jq -r '.services.worker.build | .context + "/" + .dockerfile' compose.json)" "$dockerfile"

step "the image"
sed -n '/^FROM scratch/,$p' "$dockerfile" >last-stage
mkdir empty
buildah build --quiet --isolation chroot --build-context build=stage --file last-stage --tag nqueens empty
buildah inspect --type image nqueens | jq .OCIv1.config >image.json
files=$(buildah mount "$(buildah from --pull-never nqueens)")
step "it holds $(du -sh "$files" | cut -f1) and runs as $(jq -r .User image.json)"
[[ $(jq -r .User image.json) == [1-9]* ]] || fail "the image runs as root"
expect_licences "$files/usr"

step "a coordinator and eight workers"
# What an engine adds.
cp /etc/hosts "$files/etc/hosts"
mkdir -p "$files/dev"
cp -a /dev/{null,random,urandom} "$files/dev"
read_service worker
for i in {1..8}; do
    background "worker$i.log" "${inside[@]}" "${args[@]}"
done
read_service coordinator
background coordinator.log "${inside[@]}" "${args[@]}"
volume=$files$(jq -r '.services.coordinator.volumes[0].target' compose.json)
await 120 "eight workers" status_of "$volume" '.workers | length == 8'
mapfile -t check < <(jq -r '.services.coordinator.healthcheck.test[1:][]' compose.json)
"${inside[@]}" "${check[@]}" >/dev/null
count_through "${inside[@]}" nqueens
expect "the workers' hosts" "$(status_of "$volume" '[.workers[].host] | unique | join(" ")')" compose

step "a ledger from stdin"
"${inside[@]}" nqueens export >ledger.csv
"${inside[@]}" nqueens import - --state /state/restored <ledger.csv
"${inside[@]}" nqueens export --state /state/restored | "${inside[@]}" nqueens verify - --json >verified.json
expect "the restored total" "$(jq -r .total verified.json)" "$(published_total 12)"
step ok
