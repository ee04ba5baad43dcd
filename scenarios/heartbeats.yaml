# When a peer's network goes silent, nothing closes. Only missed heartbeats tell the broker that it is gone,
# and until then nobody else gets the messages that it holds.
title: Heartbeats
description: >-
  One of two consumers is cut off in silence for 6 s, with messages in hand. With a heartbeat of 1 s the broker gives
  those to the other within about 3 s. With the default of 60 s they wait for the whole silence, and could for minutes.
pattern: work-queue
rounds: auto
duration: 2s
producers: { rate: 100 }
consumers: { count: 2, prefetch: 5, work: 5ms }
faults:
  - { action: blackhole, target: consumer, at: 500ms, downtime: 6s }
variants:
  one-second: { consumers: { heartbeat: 1s } }
  one-minute: { consumers: { heartbeat: 60s } }
claims:
  - { says: With a short heartbeat its messages are soon freed, variant: one-second, metric: latency.max, below: 5s }
  - { says: With a long one they wait out the silence, variant: one-minute, metric: latency.max, above: 5s }
