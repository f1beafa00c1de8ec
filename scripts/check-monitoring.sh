#!/usr/bin/env bash
# Checks the proto, the alert rules, and a live coordinator's metrics, health and reflection, each
# with the program that users would point at them.

# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_apt curl prometheus
need_conda buf grpcurl
find_nqueens
cd "$ROOT"
export XDG_STATE_HOME=$SCRATCH

buf lint proto
promtool check config deploy/prometheus/prometheus.yml
promtool test rules deploy/prometheus/alerts.test.yml

background "$SCRATCH/coordinator.log" "$NQUEENS" coordinator 24 --method dfs --jobs 1000000000 \
    --state "$SCRATCH/state" --listen 127.0.0.1:0
await 60 "the coordinator" test -s "$SCRATCH/state/address"
url=$(<"$SCRATCH/state/address")
address=${url#http://}
get() { curl --fail --silent --show-error --noproxy '*' "$url$1"; }

# With a worker counting, every metric has a sample.
background "$SCRATCH/worker.log" "$NQUEENS" worker --coordinator "$url" --threads 1
worker=$!
has_time_left() { get /metrics >"$SCRATCH/metrics" && grep -q '^nqueens_run_eta_seconds{' "$SCRATCH/metrics"; }
await 120 "a time left in /metrics" has_time_left
stop_child "$worker"
promtool check metrics <"$SCRATCH/metrics"
grep -o 'nqueens_[a-z_]*' deploy/prometheus/alerts.yml | while read -r metric; do
    grep -q "^${metric}[{ ]" "$SCRATCH/metrics" || fail "an alert uses $metric, which /metrics lacks"
done

# says TEXT ARGUMENT...: grpcurl's output holds the text.
says() {
    local reply
    reply=$(grpcurl -plaintext "${@:2}")
    [[ $reply == *"$1"* ]] || fail "grpcurl ${*:2} did not say $1: $reply"
}
says grpc.health.v1.Health "$address" list
for service in nqueens.v2.{Admin,Status,Worker}Service; do
    says "$service" "$address" list
    says '"SERVING"' -d "{\"service\": \"$service\"}" "$address" grpc.health.v1.Health/Check
done
says '"SERVING"' "$address" grpc.health.v1.Health/Check
says '// The same facts as GET /status.' "$address" describe nqueens.v2.StatusService.GetStatus
says 'q24-' "$address" nqueens.v2.StatusService/GetRun

echo "ok: the proto, the alert rules, the metrics, gRPC health and reflection"
