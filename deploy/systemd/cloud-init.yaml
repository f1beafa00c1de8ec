#cloud-config
# User data that makes a spot machine a worker. Fill in the four values in capitals.
# FILES_URL is where you serve the static `nqueens` and nqueens-worker.service; SHA256 is what
# `cat nqueens nqueens-worker.service | sha256sum` prints.
#
# When the machine is reclaimed, the worker hands its jobs back at shutdown, or else their leases lapse.
# It powers off once every run has ended or spent its budget.
write_files:
  - path: /etc/nqueens.env
    permissions: "0600"
    content: |
      NQUEENS_COORDINATOR=<COORDINATOR>
      NQUEENS_TOKEN=<TOKEN>
      NQUEENS_EXIT_WHEN_DONE=true
  - path: /etc/systemd/system/nqueens-worker.service.d/power-off.conf
    content: |
      [Service]
      # EXIT_STATUS is set here only if the worker has ended by itself, so `systemctl restart` is safe.
      ExecStop=+/bin/sh -c '[ "$$EXIT_STATUS" != 0 ] || systemctl --no-block poweroff'
runcmd:
  - |
    set -eu
    cd "$(mktemp -d)"
    curl --fail --silent --show-error --location --retry 10 --retry-connrefused \
      --remote-name-all "<FILES_URL>/nqueens" "<FILES_URL>/nqueens-worker.service"
    cat nqueens nqueens-worker.service > both
    echo "<SHA256>  both" | sha256sum --check
    install -m 755 nqueens /usr/local/bin/
    install -m 644 nqueens-worker.service /etc/systemd/system/
    systemctl enable nqueens-worker.service
    systemctl start --no-block nqueens-worker.service
