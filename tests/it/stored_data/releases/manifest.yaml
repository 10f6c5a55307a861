# The manifest of new fixtures. generate.rs fills in the two addresses.
workspace: site
audit: { keep: 1000, arguments: full }
assistant:
  model: { api: openai-chat, url: 'http://MODEL_ADDRESS/v1', name: scripted }
upstreams:
  app: { url: 'http://APP_ADDRESS', identity: { type: credential } }
  status: { url: 'http://APP_ADDRESS', identity: { type: assertion, audience: status } }
tools:
  get_page:
    description: Read a page.
    effect: read
    input: &page { type: object, properties: { id: { type: integer } }, required: [id] }
    upstream: app
    request: { method: GET, path: '/pages/{id}' }
  get_status:
    description: Read the site's status.
    effect: read
    upstream: status
    request: { method: GET, path: /status }
  get_report:
    description: Read the report.
    effect: read
    calls_per_minute: 1
    upstream: app
    request: { method: GET, path: /report }
  list_users:
    description: List the site's users.
    effect: read
    upstream: app
    request: { method: GET, path: /users }
  create_page:
    description: Create a draft page.
    effect: write
    input: { type: object, properties: { title: { type: string } }, required: [title] }
    upstream: app
    request: { method: POST, path: /pages, body: { title: $title, status: draft } }
  publish_page:
    description: Publish a page.
    effect: publish
    confirm: local
    input: *page
    require: [{ that: args.id != 13, else: Page 13 stays a draft. }]
    upstream: app
    request: { method: POST, path: '/pages/{id}/publish' }
    result: { keep: [ok] }
  schedule_page:
    description: Schedule a page.
    effect: publish
    confirm: route
    input: *page
    upstream: app
    request: { method: POST, path: '/pages/{id}/schedule', body: { id: $id } }
  delete_page:
    title: Deleting page
    description: Delete a page.
    effect: delete
    confirm: human
    surfaces: [mcp, assistant]
    preview: { summary: 'Delete page {id}', effects: [Links to it break.] }
    input: *page
    upstream: app
    request: { method: DELETE, path: '/pages/{id}' }
