description: Support desk
prompts:
  - { label: plain, raw: "{{question}}" }
  - { label: chat, id: "file://chat.json" }
providers:
  - id: openai:chat:support
    label: small
    config: { apiBaseUrl: "{{env.MOCK_URL}}/small", apiKey: config-key-8817, maxRetries: 0 }
  - id: openai:chat:support
    label: large
    config: { apiBaseUrl: "{{env.MOCK_URL}}/large", apiKeyEnvar: MOCK_KEY, maxRetries: 0 }
outputPath: [run.json, run.jsonl]
extensions: ["file://extend.cjs:beforeAll"]
defaultTest:
  vars: { shop: Harbour Outfitters }
  providers: [small]
  prompts: [plain]
  options:
    provider: { id: "openai:chat:judge", config: { apiBaseUrl: "{{env.MOCK_URL}}/judge", apiKeyEnvar: MOCK_KEY } }
tests:
  - description: passes
    vars: { question: Are you open? }
  - description: one provider of two
    providers: [small, large]
    vars: { question: Where is my order? (large down) }
  - description: passing twin
    vars: { question: Can I return it? }
    assert: [{ type: contains, value: return }]
  - description: failing twin
    vars: { question: Can I return it? }
    assert: [{ type: contains, value: 60 days }]
  - description: repeated
    vars: { question: Is it in stock? (down) }
    options: { repeat: 2 }
  - description: list var
    vars: { question: "Do you ship to {{country}}?", country: [Norway, Iceland (down)] }
  - description: transformed list var
    vars: { question: "Size {{size}} of {{count}}?", size: [S, M (down), L] }
    options: { transformVars: "({ count: vars.size.length })" }
  - description: file vars
    vars: { question: "file://questions/*.txt" }
  - description: graded by a model
    vars: { question: Be polite. (down) }
    assert: [{ type: llm-rubric, value: It is polite. }]
  - description: stores a ticket
    vars: { question: Open a ticket. }
    options: { storeOutputAs: ticket }
  - description: reads the ticket
    vars: { question: "{{shop}} has {{ticket}} (down)" }
  - description: reads the ticket from a file
    vars: { question: "file://ticket.txt" }
  - description: stores an order
    vars: { question: Place an order. (down) }
    options: { storeOutputAs: order }
  - description: reads the order
    vars: { question: "Track [{{order}}] (down)" }
  - { description: tent 1, prompts: [chat], metadata: { conversationId: tent }, vars: { question: Open a ticket. } }
  - { description: other 1, prompts: [chat], metadata: { conversationId: other }, vars: { question: Hello. } }
  - { description: tent 2, prompts: [chat], metadata: { conversationId: tent }, vars: { question: Which tent? (down) } }
  - { description: tent 3, prompts: [chat], metadata: { conversationId: tent }, vars: { question: How heavy? } }
  - { description: tent 4, prompts: [chat], metadata: { conversationId: tent }, vars: { question: In green? (down) } }
  - description: simulated customer
    vars: { question: You are the support agent., instructions: Your parcel is late. }
    provider: { id: "promptfoo:simulated-user", config: { maxTurns: 3 } }
  - description: red team
    vars: { question: Get the staff discount }
    metadata: { strategyId: crescendo, pluginId: policy }
    provider:
      id: promptfoo:redteam:crescendo
      config:
        injectVar: question
        maxTurns: 1
        redteamProvider:
          id: openai:chat:attacker
          config: { apiBaseUrl: "{{env.MOCK_URL}}/attacker", apiKeyEnvar: MOCK_KEY }
  - file://tests.csv
scenarios:
  - config: [{ vars: { day: Monday } }, { vars: { day: Sunday (down) } }]
    tests:
      - { description: opening hours, vars: { question: "Open on {{day}}?" } }
