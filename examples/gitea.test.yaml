# The Gitea manifest's policy, as cases that need no Gitea: `toolgate test gitea.test.yaml`.
manifest: gitea.yaml

cases:
  - &read
    name: Reading is on from the start
    user: editor
    scope: read
    switches: initial
    tool: read_file
    args: { owner: editor, repo: notes, path: README.md }
    expect: runs
  - { <<: *read, name: It goes on after an issue was read, after: [get_issue] }

  - &comment
    name: An AI that has read nothing comments at once
    user: editor
    scope: content
    tool: create_comment
    args: { owner: editor, repo: website, number: 1, body: Hello }
    expect: runs
  - { <<: *comment, name: Writing is off at first, switches: initial, expect: disabled }
  - { <<: *comment, name: A read token does not see a write, scope: read, expect: unknown_tool }
  - <<: *comment
    name: The user's own account and writes are not outsiders' text
    after: [get_current_user, create_issue, create_comment]

  - { <<: *comment, name: After an issue a comment waits for a person, after: [get_issue], expect: parks }
  - { <<: *comment, name: So it does after a list of issues, after: [list_issues], expect: parks }
  - { <<: *comment, name: So it does after comments, after: [list_comments], expect: parks }
  - { <<: *comment, name: So it does after a file, after: [read_file], expect: parks }
  - { <<: *comment, name: So it does after repositories' descriptions, after: [list_repositories], expect: parks }
  - <<: *comment
    name: A new issue waits too
    after: [get_issue]
    tool: create_issue
    args: { owner: editor, repo: website, title: Hello }
    expect: parks
  - { <<: *comment, name: So does a comment after an attachment, after: [read_attachment], expect: parks }

  - name: A file is attached only once a person approves
    user: editor
    scope: full
    tool: attach_file
    args: { owner: editor, repo: website, number: 1, file: { name: a.txt, mediaType: text/plain, base64: aGk= } }
    expect: parks
