# Gitea's issues and files as tools. Each call carries the user's own access token, so Gitea decides what they reach.
# There is no administration, no `sudo`, and nothing that changes code, settings or access.
#
# Outsiders write issues, comments, files and descriptions, and can read what is posted. So once an AI has read any of
# them, its posts wait for a person. Give `sends_to: anyone` to each tool that you add, if it changes something.
workspace: gitea

upstreams:
  gitea:
    url: http://127.0.0.1:3000/api/v1 # your Gitea's address, followed by /api/v1
    identity: { type: credential, scheme: token }
    untrusted: true
    privileges:
      path: /user
      untrusted: false
      keep: [login, is_admin, restricted]
  # Gitea serves attachments outside its API, where it takes the same token and no `Sudo`.
  gitea_files:
    url: http://127.0.0.1:3000 # your Gitea's address
    identity:
      type: credential
      scheme: token
    untrusted: true

tools:
  get_current_user:
    title: Reading account
    domain: Account
    description: Find out which Gitea account the user has. Its login is the owner of their own repositories.
    effect: read
    upstream: gitea
    request: { method: GET, path: /user }
    result: { keep: [login, full_name, html_url], untrusted: false }

  list_repositories:
    title: Listing repositories
    domain: Repositories
    description: >-
      List the repositories that the user owns or works on. Each full_name is owner/repo, as the other tools take them.
      If a page is full, ask for the next.
    effect: read
    upstream: gitea
    input:
      type: object
      properties:
        page: &page { type: integer, minimum: 1, description: "Which page of results, from 1." }
        limit: &limit { type: integer, minimum: 1, maximum: 50, description: Results on a page; 30 if left out. }
    request:
      method: GET
      path: /user/repos
      query: { page: $page, limit: $limit }
    result:
      keep: [full_name, description, private, archived, default_branch, open_issues_count, updated_at, html_url]

  read_file:
    title: Reading file
    domain: Repositories
    description: Read one file from a repository, such as a text, an image or a PDF.
    effect: read
    upstream: gitea
    input:
      type: object
      properties:
        owner: &owner { type: string, maxLength: 40, description: The user or organisation that owns the repository. }
        repo: &repo { type: string, maxLength: 100, description: "The repository's name, without its owner." }
        path: { type: string, maxLength: 1000, description: "From the repository's root, such as docs/setup.md." }
        ref: { type: string, maxLength: 255, description: "A branch, tag or commit; the default branch if left out." }
      required: [owner, repo, path]
    request:
      method: GET
      path: /repos/{owner}/{repo}/raw/{path}
      query: { ref: $ref }
    audit_values: [owner, repo]

  list_issues:
    title: Listing issues
    domain: Issues
    description: >-
      List a repository's issues, newest first, without pull requests. get_issue gives an issue's text.
      If a page is full, ask for the next.
    effect: read
    upstream: gitea
    input:
      type: object
      properties:
        owner: *owner
        repo: *repo
        state: { type: string, enum: [open, closed, all], description: Open ones if left out. }
        query: { type: string, maxLength: 200, description: Words to search for. }
        page: *page
        limit: *limit
      required: [owner, repo]
    request:
      method: GET
      path: /repos/{owner}/{repo}/issues
      query: { type: issues, state: $state, q: $query, page: $page, limit: $limit }
    result: { keep: [number, title, state, user.login, labels.name, comments, created_at, updated_at, html_url] }
    audit_values: [owner, repo]

  get_issue:
    title: Reading issue
    domain: Issues
    description: Read one issue, with its author, text and labels. list_comments gives its discussion.
    effect: read
    upstream: gitea
    input: &one_issue
      type: object
      properties:
        owner: *owner
        repo: *repo
        number: &number { type: integer, minimum: 1, description: The issue's number in its repository. }
      required: [owner, repo, number]
    request: { method: GET, path: "/repos/{owner}/{repo}/issues/{number}" }
    result: { keep: [number, title, state, user.login, body, labels.name, comments, created_at, updated_at, html_url] }
    audit_values: [owner, repo, number]

  list_comments:
    title: Reading comments
    domain: Issues
    description: Read the comments on an issue, oldest first.
    effect: read
    upstream: gitea
    input: *one_issue
    request: { method: GET, path: "/repos/{owner}/{repo}/issues/{number}/comments" }
    result: { keep: [id, user.login, body, created_at] }
    audit_values: [owner, repo, number]

  create_issue:
    title: Opening issue
    domain: Issues
    description: >-
      Open an issue under the user's name. Everyone who can see the repository sees it at once, and its watchers are
      notified. Look for an existing one with list_issues first.
    effect: write
    upstream: gitea
    sends_to: anyone
    input:
      type: object
      properties:
        owner: *owner
        repo: *repo
        title: { type: string, minLength: 1, maxLength: 255 }
        body: &body { type: string, maxLength: 65000, description: "The text, in Markdown." }
      required: [owner, repo, title]
    request:
      method: POST
      path: /repos/{owner}/{repo}/issues
      body: { title: $title, body: $body }
    result: { keep: [number, title, state, html_url], untrusted: false } # only what the user has just written
    audit_values: [owner, repo]

  create_comment:
    title: Commenting on issue
    domain: Issues
    description: >-
      Comment on an issue under the user's name. Everyone who can see the repository sees it at once, and the issue's
      participants are notified.
    effect: write
    upstream: gitea
    sends_to: anyone
    input:
      type: object
      properties: { owner: *owner, repo: *repo, number: *number, body: *body }
      required: [owner, repo, number, body]
    request:
      method: POST
      path: /repos/{owner}/{repo}/issues/{number}/comments
      body: { body: $body }
    result: { keep: [id, created_at, html_url], untrusted: false }
    audit_values: [owner, repo, number]

  list_attachments:
    title: Listing attachments
    domain: Issues
    description: List the files that are attached to an issue. read_attachment gives one by its uuid.
    effect: read
    upstream: gitea
    input: *one_issue
    request: { method: GET, path: "/repos/{owner}/{repo}/issues/{number}/assets" }
    result: { keep: [uuid, name, size, created_at] }
    audit_values: [owner, repo, number]

  read_attachment:
    title: Reading attachment
    domain: Issues
    description: Read an image or another file that is attached to an issue.
    effect: read
    upstream: gitea_files
    input:
      type: object
      properties:
        uuid: { type: string, pattern: "^[0-9a-f-]{36}$", description: "From list_attachments, or a link's last part." }
      required: [uuid]
    request: { method: GET, path: "/attachments/{uuid}" }

  attach_file:
    title: Attaching file
    domain: Issues
    description: >-
      Attach an image or another file to an issue under the user's name. Everyone who can see the repository can
      download it at once.
    effect: publish
    upstream: gitea
    confirm: human
    sends_to: anyone
    input:
      type: object
      properties:
        owner: *owner
        repo: *repo
        number: *number
        file:
          type: object
          properties:
            name: { type: string, description: "The file's name, with no folder." }
            mediaType: { type: string, description: Such as image/png. }
            base64: { type: string, description: "The file's bytes, in base64." }
          required: [name, mediaType, base64]
      required: [owner, repo, number, file]
    request:
      method: POST
      path: /repos/{owner}/{repo}/issues/{number}/assets
      multipart: { attachment: $file }
    result: { keep: [uuid, name, size, browser_download_url], untrusted: false }
    audit_values: [owner, repo, number]
