# A direct exchange delivers to the queues whose binding equals the routing key.
# Nobody is bound to "debug": the broker discards those messages, and they count as unroutable, not lost.
title: Routing
description: A direct exchange sends errors to two queues, other severities to one, and debug messages nowhere.
pattern: routing
duration: 4s
warmup: 1s
producers: { rate: 1000 }
keys: [info, warning, error, debug]
subscriptions:
  errors: { bindings: [error] }
  everything: { bindings: [info, warning, error] }
