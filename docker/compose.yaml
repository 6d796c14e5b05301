# One edge box. Install 99-workface-realsense.rules on the host, then: docker compose up --detach
name: workface

services:
  workface:
    build: ..
    image: workface
    restart: unless-stopped
    init: true
    # The host's name, for the certificate and the check of the Host header.
    uts: host
    # Set the port in docker/.env: Compose reads no other file before it publishes one.
    ports:
      - "${WORKFACE_SERVER__PORT:-8000}:${WORKFACE_SERVER__PORT:-8000}"
    environment:
      WORKFACE_SERVER__PORT: ${WORKFACE_SERVER__PORT:-8000}
    # Settings such as WORKFACE_FLEET__PASSWORD. The site file is /data/site.toml.
    env_file:
      - path: box.env
        required: false
    volumes:
      - data:/data
      # A camera that is replugged or reset gets new device nodes, which `devices:` would miss.
      - /dev:/dev
    # Of all of /dev, these rules add only video and USB devices to what a container may open.
    device_cgroup_rules:
      - "c 81:* rw"
      - "c 189:* rw"
    group_add:
      - "${VIDEO_GID:-44}" # the host's: getent group video
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    stop_grace_period: 30s
    logging:
      driver: local # rotates, unlike the default

volumes:
  data:
