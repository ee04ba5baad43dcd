# Without a prefetch limit the broker deals messages out in turn, as they arrive. It counts messages, not work.
# Every third message here is slow, so with three consumers the same one gets all the slow ones.
title: Round robin
description: >-
  With no prefetch limit the broker deals messages to its consumers in turn. They get equal numbers, and since every
  third message costs 30 ms instead of 3 ms, very unequal work.
pattern: work-queue
messages: 150
rounds: 3
consumers: { count: 3, prefetch: unlimited, work: [30ms, 3ms, 3ms] }
claims:
  - says: Consumers get equal numbers of messages
    metric: dispatchSpread # the most that one consumer finished, less the fewest
    is: 0
  - says: Equal numbers are not equal work
    metric: imbalance # the busiest consumer's work over the mean
    above: 2
