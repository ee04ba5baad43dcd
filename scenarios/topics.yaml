# A topic exchange matches dotted keys against patterns: * is one word, # is any number of words.
title: Topics
description: A topic exchange routes by pattern. A queue gets one copy however many of its bindings match.
pattern: topics
duration: 4s
warmup: 1s
producers: { rate: 1200 }
keys:
  - quick.orange.rabbit # both queues
  - lazy.orange.elephant # both queues
  - quick.orange.fox # q1
  - lazy.brown.fox # q2
  - lazy.pink.rabbit # q2, once, though two bindings match
  - quick.brown.fox # nowhere
subscriptions:
  q1: { bindings: ["*.orange.*"] }
  q2: { bindings: ["*.*.rabbit", "lazy.#"] }
