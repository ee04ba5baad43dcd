# A mirrored queue needs no majority. Under autoheal both sides of a partition go on confirming, and when they meet again
# one side's messages are thrown away. Under pause_minority the smaller side stops as soon as it knows. RabbitMQ 4.0
# removed mirroring. net_ticktime is shortened so that the nodes notice in seconds, and not in a minute.
# Node 0 decides which side wins. If it is the one that was cut off, it decides when only one of its links is back,
# restarts the wrong node first, and often leaves the queue dead. `target: leader` shows that.
title: Split brain
description: >-
  One node of a mirrored classic queue is cut off for 12 s while publishers on all three go on. With autoheal confirmed
  messages are lost; with pause_minority none is.
versions: "<4.0"
pattern: work-queue
duration: 16s
rounds: 1
broker: { nodes: 3, config: { net_ticktime: 4 } }
queue: { policy: { ha-mode: all, ha-sync-mode: automatic } }
producers: { count: 3, rate: 135 }
consumers: { start: after-faults }
faults:
  - { action: partition, target: broker, index: 2, at: 1s, downtime: 12s }
variants:
  autoheal: { broker: { config: { net_ticktime: 4, cluster_partition_handling: autoheal } } }
  pause_minority: { broker: { config: { net_ticktime: 4, cluster_partition_handling: pause_minority } } }
claims:
  - says: With autoheal a partition loses confirmed messages
    variant: autoheal
    metric: lostConfirmed
    above: 0
  - says: With pause_minority it loses none
    variant: pause_minority
    metric: lostConfirmed
    is: 0
