# An exclusive queue lives only as long as its subscriber's connection, and so does its binding.
# What is published while the subscriber is away goes nowhere, and the broker confirms it all the same.
title: Temporary queues
description: >-
  One of two subscribers is killed and stays away for half a second. Its exclusive queue dies with it, so it misses what
  was published meanwhile. A named queue collects those messages until it is back.
pattern: pub-sub
duration: 3s
rounds: 3
producers: { rate: 200 }
subscriptions:
  crashes: {}
  steady: {}
faults:
  - { action: kill, target: consumer, index: 0, at: 1s, downtime: 500ms }
variants:
  temporary: { queue: { temporary: true } }
  named: {}
claims:
  - says: An exclusive queue dies with its subscriber
    variant: temporary
    metric: lost
    above: 0
  - says: A named queue keeps its messages while the subscriber is away
    variant: named
    metric: lost
    is: 0
