description: Short
prompts:
  - { label: chat, id: "file://chat.json" }
providers:
  - id: openai:chat:support
    config: { apiBaseUrl: "{{env.MOCK_URL}}/small", apiKeyEnvar: MOCK_KEY, maxRetries: 0 }
tests:
  - { metadata: { conversationId: one }, vars: { question: Quick (down) } }
  - { metadata: { conversationId: one }, vars: { question: Long (slow) (down) } }
  - { metadata: { conversationId: two }, vars: { question: What is my key? } }
  - { metadata: { conversationId: two }, vars: { question: Use it (down) } }
