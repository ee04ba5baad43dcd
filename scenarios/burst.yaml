# A queue absorbs a burst, at the price of latency: what the consumers cannot do at once waits, and so does
# everything after it, until the backlog is worked off.
title: Burst
description: >-
  Tasks of about 10 ms arrive at random, 100 a second, and for two seconds 350. Two consumers can do 200 a second, so
  the burst leaves a backlog that outlasts it. Six keep up.
pattern: work-queue
rounds: auto
producers:
  arrivals: poisson
  rate:
    - { rate: 100, for: 2s }
    - { rate: 350, for: 2s }
    - { rate: 100, for: 4s }
consumers: { prefetch: 1, work: { uniform: [5ms, 15ms] } }
variants:
  two: { consumers: { count: 2 } }
  six: { consumers: { count: 6 } }
claims:
  - { says: Two consumers are enough before the burst, variant: two, of: stage 1, metric: latency.p50, below: 100ms }
  - { says: They fall behind in it, variant: two, of: stage 2, metric: latency.p90, above: 500ms }
  - { says: Six keep up with it, variant: six, of: stage 2, metric: latency.p90, below: 200ms }
