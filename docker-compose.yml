# A standing RabbitMQ, reachable from this machine only. The login is guest, guest.
#
#   docker compose up --wait
#   deno task bench hello --url amqp://localhost
#   docker compose down --volumes
#
# The management page is at http://localhost:15672. The profile `cluster` has three nodes:
#
#   docker compose --profile cluster up --wait node-2
#   deno task bench hello --url amqp://localhost:5673 --url amqp://localhost:5674 --url amqp://localhost:5675
#   docker compose --profile cluster down --volumes
x-broker: &broker
  image: ${HARRIER_IMAGE:-rabbitmq:4.3.6-management}
  # A health check that ran as root could create an Erlang cookie that the broker cannot read.
  user: rabbitmq
  healthcheck:
    test: ["CMD", "rabbitmq-diagnostics", "--quiet", "check_port_listener", "5672"]
    # Each check starts an Erlang VM, which takes CPU from a benchmark.
    interval: ${HARRIER_HEALTH_INTERVAL:-15s}
    timeout: 15s
    retries: 5
    start_period: 2m

x-settings: &settings # Permits transient queues, which 4.3 refuses by default, in a form that older versions ignore.
  # Lets guest in through the published ports, which do not look like loopback from inside.
  RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: >-
    -rabbit permit_deprecated_features #{transient_nonexcl_queues=>true}
    -rabbit loopback_users []

# A node lists only those that start before it: one that waited for later ones would take minutes to boot.
x-node: &node
  <<: *settings
  # The port that this opens is not published.
  RABBITMQ_ERLANG_COOKIE: ${HARRIER_ERLANG_COOKIE:-harrier-compose}

services:
  rabbitmq:
    <<: *broker
    # The node is named after the host, and its data after the node.
    hostname: rabbitmq
    ports:
      - "127.0.0.1:${HARRIER_AMQP_PORT:-5672}:5672"
      - "127.0.0.1:${HARRIER_MANAGEMENT_PORT:-15672}:15672"
    environment: *settings
    volumes:
      - data:/var/lib/rabbitmq

  node-0:
    <<: *broker
    profiles: [cluster]
    hostname: node-0
    ports:
      - "127.0.0.1:${HARRIER_NODE_0_PORT:-5673}:5672"
      - "127.0.0.1:${HARRIER_CLUSTER_MANAGEMENT_PORT:-15673}:15672"
    environment:
      <<: *node
    volumes:
      - node-0:/var/lib/rabbitmq

  node-1:
    <<: *broker
    profiles: [cluster]
    hostname: node-1
    depends_on: { node-0: { condition: service_healthy } }
    ports:
      - "127.0.0.1:${HARRIER_NODE_1_PORT:-5674}:5672"
    environment:
      <<: *node
      RABBITMQ_SERVER_START_ARGS: -rabbit cluster_nodes {['rabbit@node-0','rabbit@node-1'],disc}
    volumes:
      - node-1:/var/lib/rabbitmq

  node-2:
    <<: *broker
    profiles: [cluster]
    hostname: node-2
    depends_on: { node-1: { condition: service_healthy } }
    ports:
      - "127.0.0.1:${HARRIER_NODE_2_PORT:-5675}:5672"
    environment:
      <<: *node
      RABBITMQ_SERVER_START_ARGS: -rabbit cluster_nodes {['rabbit@node-0','rabbit@node-1','rabbit@node-2'],disc}
    volumes:
      - node-2:/var/lib/rabbitmq

volumes:
  data:
  node-0:
  node-1:
  node-2:
