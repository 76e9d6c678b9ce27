# Columns that promptfoo's own references cannot tell apart, in a config that repeats everything.
description: Lookalikes
prompts:
  - { label: ask, raw: "{{question}}" }
  - { label: "ask:twice", raw: "Twice: {{question}} {{question}}" }
providers:
  - id: openai:chat:support
    config: { apiBaseUrl: "{{env.MOCK_URL}}/first", apiKeyEnvar: MOCK_KEY, maxRetries: 0 }
  - id: openai:chat:support
    config: { apiBaseUrl: "{{env.MOCK_URL}}/second", apiKeyEnvar: MOCK_KEY, maxRetries: 0 }
evaluateOptions: { repeat: 2 }
tests:
  - vars: { question: Hello (second down) }
