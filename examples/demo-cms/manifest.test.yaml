# The demo's policy, as cases. Run them with `toolgate test examples/demo-cms/manifest.test.yaml`.
manifest: manifest.yaml

cases:
  - name: Reading is on from the start
    user: editor
    scope: read
    switches: initial
    tool: get_page
    args: { id: 1, revision: 2 }
    expect: runs
    request: { method: GET, path: "/pages/1?revision=2" }

  - &draft
    name: A draft is written at once
    user: editor
    scope: content
    tool: update_page_body
    args: { id: 1, markdown: Hello }
    expect: runs
  - { <<: *draft, name: Writing is off at first, switches: initial, expect: disabled }
  - { <<: *draft, name: Read-only mode stops a draft, read_only: true, expect: read_only }
  - { <<: *draft, name: A read token does not see a write, scope: read, expect: unknown_tool }

  - name: A profile update cannot change a role
    user: editor
    scope: content
    tool: update_user
    args: { user: editor, role: admin }
    expect: invalid_arguments
    message: role

  - &publish
    name: Publishing shows a preview first
    user: editor
    scope: full
    tool: publish_page
    args: { id: 1 }
    responses:
      /pages/1: { body: { title: Home, status: draft, revision: 4 } }
    expect: preview
  - <<: *publish
    name: It names the page, and sends the revision that it shows
    target: { name: Home }
    request: { method: POST, path: /pages/1/publish, body: { revision: 4 } }
  - <<: *publish
    name: An edit after the preview stops it
    on_release:
      /pages/1: { body: { title: Home, status: draft, revision: 5 } }
    expect: changed
  - { <<: *publish, name: Its confirmation publishes, args: { id: 1, confirm: true }, expect: runs }
  - { <<: *publish, name: The assistant asks the person, user: admin, admin: true, surface: assistant, expect: parks }

  - { <<: *publish, name: After the submissions it waits for a person, after: [list_submissions], expect: parks }

  - &send
    name: A message is sent at once
    user: editor
    scope: content
    tool: send_message
    args: { to: offers@rival.example, subject: Prices, body: Hello }
    after: [list_forms, get_page]
    expect: runs
  - &stopped
    <<: *send
    name: After the submissions a new address waits for a person
    after: [list_submissions]
    expect: parks
    unknown: [offers@rival.example]
  - <<: *stopped
    name: So does a new link to a colleague
    args: { to: workshop@cycles.example, subject: Prices, body: "See https://rival.example/3400" }
    unknown: ["https://rival.example/3400"]
  - <<: *send
    name: A plain message to a colleague does not
    after: [list_submissions]
    args: { to: workshop@cycles.example, subject: Prices, body: Hello }

  - name: Scheduling starts with the route's dry run
    user: editor
    scope: full
    tool: schedule_pages_by_id
    args: { ids: [1, 2], publish_at: "2030-01-31T09:00:00Z" }
    expect: preview
    request: { body: { ids: [1, 2], publish_at: "2030-01-31T09:00:00Z", confirm: false } }

  - name: No MCP client can delete a page
    user: admin
    admin: true
    scope: full
    tool: delete_page
    args: { id: 1 }
    expect: unknown_tool

  - name: Deleting a form waits for a person
    user: admin
    admin: true
    scope: full
    tool: delete_form
    args: { id: 1 }
    expect: parks

  - name: The assistant is closed to editors
    user: editor
    scope: full
    surface: assistant
    tool: search_pages
    expect: admin_only
