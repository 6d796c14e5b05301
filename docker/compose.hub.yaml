# The broker and the hub. docs/fleet.md makes the certificate and the logins that this needs.
# Then: docker compose --file compose.hub.yaml up --detach
name: workface-hub

services:
  broker:
    image: nats:2.10-alpine
    restart: unless-stopped
    command: ["--config", "/etc/nats/nats.conf", "--store_dir", "/data"]
    ports:
      - "4222:4222"
    environment:
      # The broker parses a variable as it would its file, so each needs quotes of its own.
      HUB_PASSWORD: '"${HUB_PASSWORD:?set it in docker/.env}"'
      CERTIFICATE: '"/etc/nats/tls/broker.pem"'
      PRIVATE_KEY: '"/etc/nats/tls/broker-key.pem"'
    volumes:
      - ./nats.conf:/etc/nats/nats.conf:ro
      - ./logins:/etc/nats/logins:ro
      - ./tls:/etc/nats/tls:ro
      - broker:/data
    logging:
      driver: local

  hub:
    build: ..
    image: workface
    restart: unless-stopped
    init: true
    command: ["hub"]
    depends_on:
      - broker
    uts: host
    ports:
      - "${WORKFACE_SERVER__PORT:-8000}:${WORKFACE_SERVER__PORT:-8000}"
    environment:
      WORKFACE_SERVER__PORT: ${WORKFACE_SERVER__PORT:-8000}
      WORKFACE_FLEET__BROKER: tls://broker:4222
      WORKFACE_FLEET__USER: hub
      WORKFACE_FLEET__PASSWORD: ${HUB_PASSWORD}
      WORKFACE_FLEET__CA_CERTIFICATE: /etc/workface/broker.pem
    volumes:
      - ./tls/broker.pem:/etc/workface/broker.pem:ro
      - hub:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    logging:
      driver: local

volumes:
  broker:
  hub:
