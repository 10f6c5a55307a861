workspace: bench
limits: { calls_per_minute: 10000000, assistant_messages: { count: 100000, per: 5m } }

upstreams:
  app:
    url: http://ADDRESS
    identity: { type: credential, scheme: Bearer }

tools:
  get_page:
    description: Read a page.
    effect: read
    input: { type: object, properties: { id: { type: integer } }, required: [id] }
    request: { method: GET, path: "/pages/{id}" }

  create_page:
    description: Create a draft page.
    effect: write
    input: { type: object, properties: { title: { type: string }, body: { type: string } }, required: [title] }
    request: { method: POST, path: /pages, body: { title: $title, body: $body } }
