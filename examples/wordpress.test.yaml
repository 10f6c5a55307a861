# The WordPress manifest's policy, as cases that need no WordPress: `toolgate test wordpress.test.yaml`.
# Add `--manifest FILE` if your manifest is not the wordpress.yaml beside this file.
manifest: wordpress.yaml

cases:
  - &list
    name: Reading is on from the start
    user: editor
    scope: read
    switches: initial
    tool: list_posts
    responses: &signed_in
      /wp/v2/users/me?_fields=id: { body: { id: 2 } }
    expect: runs
  - <<: *list
    name: A wrong password is not taken for a visitor
    responses:
      /wp/v2/users/me?_fields=id: { status: 401 }
    expect: upstream_refused

  - name: An edit of a draft waits for a person, and keeps it a draft
    user: editor
    scope: content
    tool: update_draft
    args: { id: 7, title: Hello }
    responses: &draft
      <<: *signed_in
      /wp/v2/posts/7?context=edit&_fields=status: { body: { status: draft } }
      /wp/v2/posts/7?context=edit&_fields=status,excerpt: { body: { status: draft, excerpt: { raw: "" } } }
      /wp/v2/posts/7?context=edit: { body: { status: draft, title: { raw: Hi }, content: { raw: Reviewed } } }
    expect: parks
    target: { changes: [{ field: title.raw, before: Hi, after: Hello }] }
    request: { method: POST, body: { title: Hello, status: draft } }

  - &refused
    name: A live post is not updated
    user: editor
    scope: content
    tool: update_draft
    args: { id: 7, title: Hello, content: Text }
    responses: &live
      <<: *signed_in
      /wp/v2/posts/7?context=edit&_fields=status: { body: { status: publish } }
      /wp/v2/posts/7?context=edit&_fields=status,excerpt: { body: { status: publish, excerpt: { raw: "" } } }
    expect: rule
  - { <<: *refused, name: It takes a suggestion, tool: suggest_post_edit, expect: runs }
  - { <<: *refused, name: A draft takes none, tool: suggest_post_edit, responses: *draft }
  - { <<: *refused, name: No caller sets the status, args: { id: 7, status: publish }, expect: invalid_arguments }
  - { <<: *refused, name: Writing is off at first, switches: initial, expect: disabled }

  - &publish
    name: Publishing shows a preview first
    user: editor
    scope: full
    tool: publish_post
    args: { id: 7 }
    responses: *draft
    expect: preview
  - <<: *publish
    name: Text that was saved after the preview is not published
    on_release:
      /wp/v2/posts/7?context=edit: { body: { status: draft, title: { raw: Hi }, content: { raw: Not reviewed } } }
    expect: changed
  - { <<: *publish, name: A content token cannot publish, scope: content, expect: unknown_tool }
  - { <<: *publish, name: Trashing waits for a person, tool: trash_post, responses: *live, expect: parks }

  - &schedule
    <<: *publish
    name: Scheduling shows a preview first
    tool: schedule_post
    now: "2030-01-31T07:00:00Z"
    args: { id: 7, date: "2030-01-31T09:00:00+01:00" }
  - { <<: *schedule, name: A time that is nearly here is refused, now: "2030-01-31T07:55:00Z", expect: rule }
  - <<: *schedule
    name: A time needs its offset
    args: { id: 7, date: "2030-01-31T09:00:00" }
    expect: invalid_arguments
    message: as 2030-01-31T09:00:00+01:00
