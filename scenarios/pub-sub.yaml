# A fanout exchange copies every message to every queue, so 1,000 publishes a second are 3,000 deliveries.
# For exclusive, server-named queues as in the tutorial, add:  --set queue.temporary=true
title: Publish and subscribe
description: A fanout exchange gives each of three subscribers its own copy of every message.
pattern: pub-sub
duration: 4s
warmup: 1s
producers: { rate: 1000 }
subscriptions:
  screen: {}
  disk: {}
  archive: {}
