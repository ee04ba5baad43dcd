# A standing RabbitMQ, reachable from this machine only. The login is guest, guest.
#
#   docker compose up --wait
#   deno task bench hello --url amqp://localhost
#   docker compose down --volumes
#
# The management page is at http://localhost:15672.
services:
  rabbitmq:
    image: ${HARRIER_IMAGE:-rabbitmq:4.3.6-management}
    # The node is named after the host, and its data after the node.
    hostname: rabbitmq
    # A health check that ran as root could create an Erlang cookie that the broker cannot read.
    user: rabbitmq
    ports:
      - "127.0.0.1:${HARRIER_AMQP_PORT:-5672}:5672"
      - "127.0.0.1:${HARRIER_MANAGEMENT_PORT:-15672}:15672"
    environment:
      # Permits transient queues, which 4.3 refuses by default, in a form that older versions ignore.
      # Lets guest in through the published ports, which do not look like loopback from inside.
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: >-
        -rabbit permit_deprecated_features #{transient_nonexcl_queues=>true}
        -rabbit loopback_users []
    volumes:
      - data:/var/lib/rabbitmq
    healthcheck:
      test: ["CMD", "rabbitmq-diagnostics", "--quiet", "check_port_listener", "5672"]
      # Each check starts an Erlang VM, which takes CPU from a benchmark.
      interval: ${HARRIER_HEALTH_INTERVAL:-15s}
      timeout: 15s
      retries: 5
      start_period: 2m

volumes:
  data:
