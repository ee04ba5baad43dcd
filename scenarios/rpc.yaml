# Clients ask for fib(n) with a correlation id and check each answer. Latency is the whole round trip.
# To answer without a reply queue, add:  --set rpc.replyTo=direct
title: Remote procedure call
description: Two clients ask two servers for a Fibonacci number. A call is complete when the right answer is back.
pattern: rpc
duration: 4s
warmup: 1s
producers: { count: 2, rate: 1000 }
consumers: { count: 2 }
rpc: { fib: 10, replyTo: queue }
