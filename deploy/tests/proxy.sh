#!/usr/bin/env bash
# A coordinator behind nginx, which routes by name and ends TLS with the certificate that the manual makes.
# The name's first address drops every packet. Needs root.
# shellcheck source=deploy/tests/lib.sh
source "$(dirname "$0")/lib.sh"
need_apt nginx-light openssl
isolate

step "the manual's certificate"
sed -n '/^printf .*tls.cnf$/,/-out tls.pem$/p' "$ROOT/docs/access.md" | sed s/DNS:head/DNS:proxy/ | sh -e 2>openssl.log
export NQUEENS_TLS_CA=$SCRATCH/tls.pem

cat >nginx.conf <<END
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log access.log;
    ssl_certificate tls.pem;
    ssl_certificate_key tls.key;
    server { listen 443 ssl http2 default_server; return 404; }
    server {
        listen 443 ssl http2;
        server_name proxy;
        location / { grpc_pass 127.0.0.1:7092; grpc_read_timeout 1s; }
    }
}
END
background nginx.log nginx -p "$SCRATCH" -c nginx.conf -e stderr
echo "127.0.0.1 proxy" >>/etc/hosts
await 60 nginx curl --insecure https://proxy/

start_coordinator() {
    background coordinator.log "$NQUEENS" coordinator 12 --state state --advertise https://proxy:443 --lease 2s
    coordinator=$!
    await 60 "the coordinator" test -s state/address
}

step "an address from a file names its host to the proxy"
start_coordinator
"$NQUEENS" status --state state >status.log

step "the proxy admits nobody by itself, and passes a token on"
expect_failure "a token is needed" "$NQUEENS" worker --coordinator proxy:443
expect_failure "admin token" "$NQUEENS" pause 12 --coordinator proxy:443
"$NQUEENS" resume 12 --coordinator proxy:443 --token-file state/admin-token

step "commands wait through the proxy's error pages"
"$NQUEENS" wait --coordinator proxy:443 >total 2>wait.log &
waiting=$!
background watch.log "$NQUEENS" status --watch --coordinator proxy:443
watching=$!
await 60 "a call to time out in the proxy" grep -q 'WaitRun.*" 504 ' access.log
stop_child "$coordinator"
await 60 "wait to meet the proxy alone" grep -q "502 Bad Gateway" wait.log
await 60 "status to meet the proxy alone" grep -q 'GetStatus.*" 502 ' access.log
background worker.log "$NQUEENS" worker --coordinator-file state/address --token-file state/token --threads 1
start_coordinator
await 60 "the total" test -s total
wait "$waiting"
expect "the total" "$(<total)" "$(published_total 12)"
is_child "$watching" || fail "status --watch has ended"

step "a name whose first address is silent"
ip link add silent type bridge
ip address add 192.0.2.1/24 dev silent
ip link set silent up
ip neighbour add 192.0.2.2 lladdr 02:00:00:00:00:02 dev silent
ip address add 198.51.100.1/32 dev lo
printf '%s proxy\n' 192.0.2.2 198.51.100.1 >/etc/hosts
printf 'precedence ::ffff:192.0.2.2/128 50\nprecedence ::/0 40\n' >gai.conf
mount --bind gai.conf /etc/gai.conf
expect "the first address" "$(getent ahosts proxy | awk 'NR == 1 { print $1 }')" 192.0.2.2
"$NQUEENS" status --coordinator proxy:443 >status.log
step ok
