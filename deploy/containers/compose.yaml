# export NQUEENS_TOKEN=$(openssl rand -hex 32)
# docker compose -f deploy/containers/compose.yaml up --detach --scale worker=8
name: nqueens

x-common: &common
  build:
    context: ../..
    dockerfile: deploy/containers/Dockerfile
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-token: &token
  NQUEENS_TOKEN: ${NQUEENS_TOKEN:?export a secret, such as the output of openssl rand -hex 32}

services:
  coordinator:
    <<: *common
    command: [coordinator, --listen, "0.0.0.0:7092", --advertise, coordinator]
    environment:
      <<: *token
      NQUEENS_STATE: /state
    # NQUEENS_PUBLISH=7092 lets workers on other machines in.
    ports: ["${NQUEENS_PUBLISH:-127.0.0.1:7092}:7092"]
    volumes: ["state:/state", /tmp]
    healthcheck:
      test: [CMD, nqueens, status, --coordinator, 127.0.0.1]
      interval: 30s

  worker:
    <<: *common
    command: [worker, --coordinator, coordinator]
    environment:
      <<: *token
      # The machine, where a container's own name would change with each. Export it if there are several.
      NQUEENS_HOST: ${NQUEENS_HOST:-compose}
      # One each, so that --scale sets the number of cores.
      NQUEENS_THREADS: ${NQUEENS_THREADS:-1}

volumes:
  state:
