# WordPress's posts and pages as tools. Each call carries the user's own application password, so their role decides
# what they reach. New drafts and suggestions run at once; editing, publishing, scheduling and trashing ask first.
#
# When you add a tool, keep to what these do:
# - Never let a caller set `status`, `id`, `force`, `_method`, `_envelope` or `rest_route` in a query or body. WordPress
#   lets each of them overrule the path or the method.
# - Leave out /batch, which runs any write; users, whose routes mint passwords; and uploads and new categories, which
#   are public at once.
# - Do not pass on X-WP-Total. It counts posts that the user may not read.
workspace: wordpress

upstreams:
  wordpress:
    url: https://example.com/wp-json
    identity: { type: credential, scheme: Basic } # each user stores LOGIN:APPLICATION-PASSWORD
    privileges:
      path: /wp/v2/users/me
      query: { context: edit }
      keep: [id, username, roles, capabilities]
    # WordPress takes a wrong password for a visitor, and answers as usual. This rule checks before every call.
    require:
      - get: /wp/v2/users/me?_fields=id
        that: response.id > 0
        else: WordPress's API did not answer here. Check the upstream's url, and that permalinks are not Plain.

tools:
  # Posts

  list_posts:
    title: Listing posts
    domain: Posts
    description: >-
      List or search posts, newest first. Those that the user may not read are left out, so an answer can be short or
      empty while more follow. For the user's own drafts, give their id from describe_capabilities as author.
    effect: read
    input: &filters
      type: object
      properties:
        status:
          enum: [publish, draft, pending, future, private, trash, any]
          description: publish if left out. future means scheduled.
        search: { type: string, maxLength: 200, description: Words in the title or text. }
        author: { type: integer, minimum: 1, description: A WordPress user's id. }
        limit: { type: integer, minimum: 1, maximum: 100, description: 10 if left out. }
        offset: { type: integer, minimum: 0, description: How many to skip. }
    request:
      method: GET
      path: /wp/v2/posts
      # `offset`, because the error for a `page` past the end tells whether a search matched others' drafts.
      query: &filtered
        status: $status
        search: $search
        author: $author
        per_page: $limit
        offset: $offset
        _fields: id,status,title,author,date_gmt,link
    result: &brief { keep: [id, status, title.rendered, author, date_gmt, link] }

  get_post:
    title: Reading post
    domain: Posts
    description: Read a post as a visitor sees it. To change it, start from get_post_source.
    effect: read
    input: &one
      type: object
      properties:
        id: &id { type: integer, minimum: 1 }
      required: [id]
    request: { method: GET, path: "/wp/v2/posts/{id}" }
    result: &rendered
      keep: [id, status, title.rendered, content.rendered, content.protected, author, date_gmt, modified_gmt, link]

  get_post_source:
    title: Reading post source
    domain: Posts
    description: Read a post that the user may edit, with the block markup that an edit must keep.
    effect: read
    input: *one
    request: { method: GET, path: "/wp/v2/posts/{id}", query: { context: edit } }
    # Not `password`, which WordPress sends here in plain text.
    result: &source { keep: [id, status, title.raw, content.raw, excerpt.raw, author, date_gmt, modified_gmt, link] }

  create_draft:
    title: Drafting post
    domain: Posts
    description: Create a draft post. It is not public.
    effect: write
    input: &new
      type: object
      properties:
        title: &title { type: string }
        content: &content { type: string, description: "The whole text, as HTML or block markup." }
        excerpt: &excerpt { type: string }
      required: [title]
    request:
      method: POST
      path: /wp/v2/posts
      body: &draft { title: $title, content: $content, excerpt: $excerpt, status: draft }
    result: *brief

  update_draft:
    title: Editing draft post
    domain: Posts
    description: Replace a draft post's title, content or excerpt. What is left out stays as it is.
    effect: write
    input: &changes
      type: object
      properties: &text { id: *id, title: *title, content: *content, excerpt: *excerpt }
      required: [id]
    # On a published post, this route's edit would be live at once.
    require:
      - get: /wp/v2/posts/{id}?context=edit&_fields=status
        that: &is_draft response.status == 'draft'
        else: Only a draft can be updated. For any other post, use suggest_post_edit.
    # WordPress has no conditional write, so no request is safe against someone who publishes at that very moment.
    # Hence a person approves the edit, and it is sent only if the draft is still as they saw it.
    ask: &ask_first
      - because: WordPress cannot keep an edit from crossing with someone else's publishing.
    target: &post
      get: /wp/v2/posts/{id}?context=edit
      name: title.raw
      show: [status]
      pin: [content.raw, excerpt.raw, slug, password, modified_gmt]
      link: $target.link
    # With `status: draft`, even such a crossing puts no unreviewed text on the site.
    request: { method: POST, path: "/wp/v2/posts/{id}", body: *draft }
    result: *brief
    audit_values: [id]

  suggest_post_edit:
    title: Suggesting edit to post
    domain: Posts
    description: >-
      Suggest new text for a published, scheduled, private or pending post, without changing it. A person applies it in
      WordPress's editor, which offers it as an autosave. It replaces the user's earlier autosave of this post.
    effect: write
    # An autosave starts empty, so applying it would erase whatever it left out.
    input: &suggestion { type: object, properties: *text, required: [id, title, content] }
    require:
      # An autosave of one's own draft overwrites the draft.
      - get: &post_and_excerpt /wp/v2/posts/{id}?context=edit&_fields=status,excerpt
        that: &takes_suggestions response.status in ['publish', 'future', 'private', 'pending']
        else: A draft or trashed post takes no suggestion. For a draft, use update_draft.
      - get: *post_and_excerpt
        that: &keeps_excerpt >-
          !has(response.excerpt) || response.excerpt.raw == '' || (has(args.excerpt) && args.excerpt != null)
        else: This post has an excerpt, which the suggestion would erase. Give it too, from get_post_source.
    request:
      method: POST
      path: /wp/v2/posts/{id}/autosaves
      body: &autosave { title: $title, content: $content, excerpt: $excerpt } # no `status`: it can publish here too
    result: &suggested { keep: [parent, title.raw, modified_gmt] }
    audit_values: [id]

  publish_post:
    title: Publishing post
    domain: Posts
    description: Publish a draft, pending or scheduled post now.
    effect: publish
    confirm: local # or `human`, so that a person must approve it in the console
    preview:
      summary: Publish post {id} now
      effects:
        - Anyone can read it, and feeds and subscribers may get it at once.
        - Its date becomes the present time.
    input: *one
    require:
      - get: /wp/v2/posts/{id}?context=edit&_fields=status
        that: &is_unpublished response.status in ['draft', 'pending', 'future']
        else: Only a draft, pending or scheduled post can be published.
    target: &whole_post { <<: *post, show: &all_text [status, content.raw, excerpt.raw] }
    request:
      method: POST
      path: /wp/v2/posts/{id}
      body: &publish { status: publish, date_gmt: null } # with a future date left on it, it would only be scheduled
    result: *brief
    audit_values: [id]

  schedule_post:
    title: Scheduling post
    domain: Posts
    description: Set the time at which a draft, pending or scheduled post is published.
    effect: publish
    confirm: local
    preview:
      summary: Schedule post {id} for {date}
      effects: &scheduled ["WordPress publishes it at that time, and does not ask again."]
    input: &when
      type: object
      properties:
        id: *id
        date:
          type: string
          format: date-time
          # A time with no offset is a guess, and WordPress reads one that overflows its calendar as 1970.
          pattern: '^20[0-9]{2}-[0-9-]{5}T[0-9:]{6}[0-5][0-9](\.[0-9]{1,9})?(Z|[+-](0[0-9]|1[0-4]):[0-9]{2})$'
          description: At least 10 minutes ahead, with the offset of the user's time zone, as 2030-01-31T09:00:00+01:00.
      required: [id, date]
    require:
      # WordPress publishes at once if the time is under a minute away. Rules run again on confirmation, and the rest
      # of the margin is for a clock that differs from WordPress's.
      - &is_well_ahead
        that: timestamp(args.date) > now + duration('10m')
        else: The date must be at least 10 minutes from now. Nothing was scheduled or published.
      - get: /wp/v2/posts/{id}?context=edit&_fields=status
        that: *is_unpublished
        else: Only a draft, pending or scheduled post can be scheduled.
    target: *whole_post
    request:
      method: POST
      path: /wp/v2/posts/{id}
      # Not `date`: WordPress ignores one that an imported draft already has, and then publishes at once.
      body: &schedule { status: future, date_gmt: $date }
    result: *brief
    audit_values: [id, date]

  trash_post:
    title: Trashing post
    domain: Posts
    description: Move a post to the trash.
    effect: delete
    surfaces: [mcp, assistant]
    confirm: human
    preview:
      summary: Move post {id} to the trash
      effects: &trashed
        - If it is published, it leaves the site.
        - It can be restored until WordPress empties the trash, by default after 30 days.
    input: *one
    target: *post
    # On a site with no trash this fails, and deletes nothing.
    request: { method: DELETE, path: "/wp/v2/posts/{id}", query: { force: false } }
    result: *brief
    audit_values: [id]

  # Pages: the same tools, for the same reasons.

  list_pages:
    title: Listing pages
    domain: Pages
    description: List or search pages, newest first. As with list_posts, an answer can be short while more follow.
    effect: read
    input: *filters
    request: { method: GET, path: /wp/v2/pages, query: *filtered }
    result: *brief

  get_page:
    title: Reading page
    domain: Pages
    description: Read a page as a visitor sees it. To change it, start from get_page_source.
    effect: read
    input: *one
    request: { method: GET, path: "/wp/v2/pages/{id}" }
    result: *rendered

  get_page_source:
    title: Reading page source
    domain: Pages
    description: Read a page that the user may edit, with the block markup that an edit must keep.
    effect: read
    input: *one
    request: { method: GET, path: "/wp/v2/pages/{id}", query: { context: edit } }
    result: *source

  create_page_draft:
    title: Drafting page
    domain: Pages
    description: Create a draft page. It is not public.
    effect: write
    input: *new
    request: { method: POST, path: /wp/v2/pages, body: *draft }
    result: *brief

  update_page_draft:
    title: Editing draft page
    domain: Pages
    description: Replace a draft page's title, content or excerpt. What is left out stays as it is.
    effect: write
    input: *changes
    require:
      - get: /wp/v2/pages/{id}?context=edit&_fields=status
        that: *is_draft
        else: Only a draft can be updated. For any other page, use suggest_page_edit.
    ask: *ask_first
    target: &page { <<: *post, get: "/wp/v2/pages/{id}?context=edit" }
    request: { method: POST, path: "/wp/v2/pages/{id}", body: *draft }
    result: *brief
    audit_values: [id]

  suggest_page_edit:
    title: Suggesting edit to page
    domain: Pages
    description: >-
      Suggest new text for a published, scheduled, private or pending page, without changing it. A person applies it in
      WordPress's editor, which offers it as an autosave. It replaces the user's earlier autosave of this page.
    effect: write
    input: *suggestion
    require:
      - get: &page_and_excerpt /wp/v2/pages/{id}?context=edit&_fields=status,excerpt
        that: *takes_suggestions
        else: A draft or trashed page takes no suggestion. For a draft, use update_page_draft.
      - get: *page_and_excerpt
        that: *keeps_excerpt
        else: This page has an excerpt, which the suggestion would erase. Give it too, from get_page_source.
    request: { method: POST, path: "/wp/v2/pages/{id}/autosaves", body: *autosave }
    result: *suggested
    audit_values: [id]

  publish_page:
    title: Publishing page
    domain: Pages
    description: Publish a draft, pending or scheduled page now.
    effect: publish
    confirm: local
    preview:
      summary: Publish page {id} now
      effects: ["Anyone can read it, and the site's menu may list it.", Its date becomes the present time.]
    input: *one
    require:
      - get: /wp/v2/pages/{id}?context=edit&_fields=status
        that: *is_unpublished
        else: Only a draft, pending or scheduled page can be published.
    target: &whole_page { <<: *page, show: *all_text }
    request: { method: POST, path: "/wp/v2/pages/{id}", body: *publish }
    result: *brief
    audit_values: [id]

  schedule_page:
    title: Scheduling page
    domain: Pages
    description: Set the time at which a draft, pending or scheduled page is published.
    effect: publish
    confirm: local
    preview: { summary: "Schedule page {id} for {date}", effects: *scheduled }
    input: *when
    require:
      - *is_well_ahead
      - get: /wp/v2/pages/{id}?context=edit&_fields=status
        that: *is_unpublished
        else: Only a draft, pending or scheduled page can be scheduled.
    target: *whole_page
    request: { method: POST, path: "/wp/v2/pages/{id}", body: *schedule }
    result: *brief
    audit_values: [id, date]

  trash_page:
    title: Trashing page
    domain: Pages
    description: Move a page to the trash.
    effect: delete
    surfaces: [mcp, assistant]
    confirm: human
    preview: { summary: "Move page {id} to the trash", effects: *trashed }
    input: *one
    target: *page
    request: { method: DELETE, path: "/wp/v2/pages/{id}", query: { force: false } }
    result: *brief
    audit_values: [id]

assistant:
  instructions: >-
    WordPress edits posts and pages at the same address, so the post in view may be a page. Read it with
    get_post_source, and if that does not find it, with get_page_source.
  views:
    - { url: "/wp-admin/post.php?action=edit&post={id}", type: post }
