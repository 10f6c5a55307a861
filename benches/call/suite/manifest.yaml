workspace: bench
limits:
  calls_per_minute: 10000000
  answer_bytes: 1000000
  assistant_messages: { count: 100000, per: 5m }

assistant: { model: { api: openai-chat, url: MODEL, name: scripted } }
trust: { known: ['*@acme.example'] }

upstreams:
  app:
    url: http://ADDRESS
    identity: { type: credential, scheme: Bearer }

tools:
  get_page: &read
    description: Read a page.
    effect: read
    input: { type: object, properties: { id: { type: integer } }, required: [id] }
    request: { method: GET, path: "/pages/{id}" }

  get_large: { <<: *read, request: { method: GET, path: "/large/{id}" } }
  get_if: { <<: *read, require: [{ that: args.id != 1 || user.admin, else: Not the home page. }] }
  get_draft: { <<: *read, require: [{ get: "/pages/{id}", that: response.draft, else: Not a draft. }] }
  read_inbox: { <<: *read, result: { untrusted: true } }

  create_page: &write
    description: Create a draft page.
    effect: write
    enabled: true
    input: { type: object, properties: { title: { type: string }, body: { type: string } }, required: [title] }
    request: { method: POST, path: /pages, body: { title: $title, body: $body } }

  send: { <<: *write, sends_to: [title] }

  publish: &publish
    description: Publish a page.
    effect: publish
    confirm: local
    enabled: true
    input: { type: object, properties: { id: { type: integer }, title: { type: string } }, required: [id] }
    request: { method: PATCH, path: "/pages/{id}", body: { title: $title } }

  park: { <<: *publish, confirm: human }
