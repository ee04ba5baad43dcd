# A classic queue lives on one node, however many the cluster has. While that node is down, RabbitMQ 3 has no route for
# its messages, and confirms what it cannot route. Only a mandatory message comes back to say so. RabbitMQ 4.2 refuses.
title: A classic queue in a cluster
description: >-
  The node of a durable classic queue is killed while publishers on the other two go on. Before RabbitMQ 4 their
  messages are confirmed and dropped, unless they are mandatory.
pattern: work-queue
duration: 8s
rounds: 1
broker: { nodes: 3 }
producers: { count: 3, rate: 135, resend: true }
consumers: { count: 3 }
faults:
  - { action: kill, target: leader, at: 2s, downtime: 2s }
variants:
  plain: {}
  mandatory: { producers: { mandatory: true } }
claims:
  - says: While its node is down, a classic queue's messages are confirmed and dropped
    variant: plain
    versions: "<4.0"
    metric: lostConfirmed
    above: 0
  - says: While its node is down, a classic queue's messages are refused, and can be sent again
    variant: plain
    versions: ">=4.2"
    metric: lost
    is: 0
  - says: Mandatory messages that are sent again are not lost
    variant: mandatory
    metric: lost
    is: 0
