# The demo CMS as tools. The CMS decides who may see what; this file only says which of its routes an AI may use.
workspace: demo

# The call that the demo parks as it starts is still there after a break.
limits: { approval_ttl: 12h }

# Once an AI has read the form submissions, a message to any other address asks a person.
trust:
  known: ["*@cycles.example"]
  forget_after: 10m # so that the demo is soon as it was; keep the default of 12h for real work

upstreams:
  cms:
    url: http://127.0.0.1:7402/api
    identity: { type: assertion, audience: cms }
    privileges: { path: /me }

tools:
  search_pages:
    title: Searching pages
    domain: Pages
    description: >-
      Find pages, drafts included, in the sections where the user works. With no arguments it lists them all.
      Gives each page's id, title, site, section and status; get_page gives its text.
      A section that is unknown or closed to the user gives an empty list.
    effect: read
    input:
      type: object
      properties:
        query: { type: string, maxLength: 120, description: Words that must all be in the title or the text. }
        site: { type: string, maxLength: 40, description: "Only this site, such as main." }
        section: { type: string, maxLength: 40, description: "Only this section, such as blog." }
        status:
          type: string
          enum: [draft, published, changed]
          description: A draft was never published. A changed page is published and has a newer draft.
        limit: { type: integer, minimum: 1, maximum: 200, description: The most pages to return. }
    request:
      method: GET
      path: /pages
      query: { query: $query, site: $site, section: $section, status: $status, limit: $limit }

  get_page:
    title: Reading page
    domain: Pages
    description: >-
      Read one page as Markdown, with its suggestions, its revisions and which of them is published.
      Gives the newest revision unless another is asked for.
    effect: read
    input:
      type: object
      properties:
        id: { type: integer, minimum: 1, description: "The page's id, from search_pages." }
        revision: { type: integer, minimum: 1, description: The number of an earlier revision. }
      required: [id]
    request:
      method: GET
      path: /pages/{id}
      query: { revision: $revision }

  list_page_types:
    title: Listing page types
    domain: Pages
    description: List the types of page that each of the user's sections accepts. A section's first type is its default.
    effect: read
    input:
      type: object
      properties:
        site: { type: string, maxLength: 40, description: Only this site. }
        section: { type: string, maxLength: 40, description: Only this section. }
    request:
      method: GET
      path: /page-types
      query: { site: $site, section: $section }

  create_page_from_markdown:
    title: Creating draft page
    domain: Pages
    description: >-
      Create a page as a draft. Visitors do not see it until it is published.
      get_company_overview names the user's sites and sections, and the voice to write in.
    effect: write
    input:
      type: object
      properties:
        site: { type: string, maxLength: 40, description: "The site, such as main." }
        section: { type: string, maxLength: 40, description: "The section, such as blog." }
        title: { type: string, minLength: 1, maxLength: 120, description: Must be new in its section. }
        markdown: { type: string, maxLength: 20000, description: "The text, without the title. HTML is shown as text." }
        page_type: { type: string, maxLength: 40, description: One from list_page_types. Leave out for the default. }
      required: [site, section, title, markdown]
    request:
      method: POST
      path: /pages
      body: { site: $site, section: $section, title: $title, markdown: $markdown, page_type: $page_type }
    audit_values: [site, section]

  update_page_body:
    title: Drafting page text
    domain: Pages
    description: >-
      Replace the whole text of a page, as a new draft revision. Visitors go on seeing the published revision.
      Read the page with get_page first. With as_suggestion, the text is only proposed, in the user's name.
    effect: write
    input:
      type: object
      properties:
        id: { type: integer, minimum: 1, description: "The page's id, from search_pages." }
        markdown: { type: string, maxLength: 20000, description: "The complete new text, without the title." }
        base_revision:
          type: integer
          minimum: 1
          description: The revision that you read. If someone has saved another since, the edit is refused.
        as_suggestion: { type: boolean, description: Leave the page as it is and attach the text as a suggestion. }
      required: [id, markdown]
    request:
      method: PUT
      path: /pages/{id}/body
      body: { markdown: $markdown, base_revision: $base_revision, as_suggestion: $as_suggestion }
    audit_values: [id, as_suggestion]

  add_menu_item:
    title: Drafting menu item
    domain: Navigation
    description: >-
      Add a link to a page at the end of its site's menu, as a draft. Visitors do not see it until it is published.
      A page can have one menu item.
    effect: write
    input:
      type: object
      properties:
        page_id: { type: integer, minimum: 1, description: "The page's id, from search_pages." }
        label: { type: string, minLength: 1, maxLength: 40, description: The words of the link. }
      required: [page_id, label]
    request:
      method: POST
      path: /menu-items
      body: { page_id: $page_id, label: $label }
    audit_values: [page_id]

  list_pending_changes:
    title: Listing pending changes
    domain: Publishing
    description: >-
      List what waits to be published in the user's sections: new pages, edited pages and new menu items,
      each with who changed it and when.
    effect: read
    input:
      type: object
      properties:
        site: { type: string, maxLength: 40, description: Only this site. }
        section: { type: string, maxLength: 40, description: Only this section. }
    request:
      method: GET
      path: /pending-changes
      query: { site: $site, section: $section }

  get_analytics:
    title: Reading analytics
    domain: Insights
    description: >-
      Get sample traffic figures, summed over the user's sections: one row a day with date, views and visitors,
      oldest first and ending yesterday.
    effect: read
    input:
      type: object
      properties:
        site: { type: string, maxLength: 40, description: Only this site. }
        section: { type: string, maxLength: 40, description: Only this section. }
        days: { type: integer, minimum: 1, maximum: 90, description: How many days; 14 if left out. }
    request:
      method: GET
      path: /analytics
      query: { site: $site, section: $section, days: $days }

  get_company_overview:
    title: Reading company overview
    domain: Insights
    description: >-
      Learn what the company does, who it writes for and in what voice, and the sites and sections where the user
      works. A good first call before writing anything.
    effect: read
    request: { method: GET, path: /company }

  update_user:
    title: Updating profile
    domain: People
    description: >-
      Change a user's display name, job title or bio, at once. Fields left out stay as they are. An editor may change
      only their own profile. It cannot change a role or a permission.
    effect: write
    input:
      type: object
      properties:
        user: { type: string, maxLength: 40, description: "The user's name, such as editor." }
        display_name: { type: string, maxLength: 80 }
        job_title: { type: string, maxLength: 80 }
        bio: { type: string, maxLength: 500 }
      required: [user]
    request:
      method: PATCH
      path: /users/{user}
      body: { display_name: $display_name, job_title: $job_title, bio: $bio }
    audit_values: [user]

  publish_page:
    title: Publishing page
    domain: Publishing
    description: Put a page's newest revision on the public site, at once.
    effect: publish
    confirm: local
    preview:
      summary: Publish page {id}
      effects: [Its newest revision becomes public., "Its schedule, if it has one, is cancelled."]
    input: &page_id
      type: object
      properties:
        id: { type: integer, minimum: 1, description: "The page's id, from search_pages." }
      required: [id]
    target: &page
      get: /pages/{id}
      name: title
      show: [status, revision, markdown]
      link: http://127.0.0.1:7402/admin/pages/{id}
    # With the revision that was shown, the CMS refuses an edit that lands even after toolgate's last look.
    request: { method: POST, path: "/pages/{id}/publish", body: { revision: $target.revision } }
    audit_values: [id]

  publish_pending_changes:
    title: Publishing pending changes
    domain: Publishing
    description: >-
      Publish, at once, everything that list_pending_changes shows for a site or one of its sections.
      Show that list to the user first.
    effect: publish
    confirm: local
    preview:
      summary: Publish pending changes on the site {site}
      effects:
        - Every new page, edited page and new menu item becomes public, whoever drafted it, scheduled or not.
        - This covers the section in the arguments, or else all of your sections on the site.
    input:
      type: object
      properties:
        site: { type: string, maxLength: 40, description: "The site, such as main." }
        section: { type: string, maxLength: 40, description: Only this section. }
      required: [site]
    target:
      get: /pending-changes/summary
      query: { site: $site, section: $section }
      parent: true
      name: site
      show: [changes.title]
      pin: [changes, revisions]
    request:
      method: POST
      path: /pending-changes/publish
      body: { site: $site, section: $section }
    audit_values: [site, section]

  schedule_pages_by_id:
    title: Scheduling pages
    domain: Publishing
    description: >-
      Have the newest revision of each page published at a future time, in place of any earlier schedule.
      A page that cannot be scheduled does not stop the others, so read the result for each.
    effect: bulk
    confirm: route
    input:
      type: object
      properties:
        ids:
          type: array
          items: { type: integer, minimum: 1 }
          minItems: 1
          maxItems: 200
          uniqueItems: true
          description: The pages' ids, from search_pages.
        publish_at: { type: string, format: date-time, description: "In UTC, such as 2030-01-31T09:00:00Z." }
      required: [ids, publish_at]
    target: { get: /schedule, query: { id: $ids }, parent: true, name: name, show: [pages.title], pin: [pages] }
    request:
      method: POST
      path: /schedule
      body: { ids: $ids, publish_at: $publish_at }
    audit_values: [ids, publish_at]

  get_site:
    title: Reading site
    domain: Publishing
    description: >-
      Read a site's name, the user's sections on it, and its settings in production.
      An administrator also gets its settings on staging.
    effect: read
    input: &site
      type: object
      properties:
        site: { type: string, maxLength: 40, description: "The site, such as main." }
      required: [site]
    request: { method: GET, path: "/sites/{site}" }

  promote_staging_to_production:
    title: Promoting staging to production
    domain: Publishing
    description: >-
      Replace a site's production settings, such as its banner, with those on staging. get_site shows both.
      It publishes no page. For administrators of the CMS.
    effect: publish
    confirm: local
    preview:
      summary: Promote the staging settings of the site {site} to production
      effects: [Visitors see the staged settings on every page., The present production settings are lost.]
    input: *site
    target:
      get: /sites/{site}
      name: name
      show: [production, staging]
      link: http://127.0.0.1:7402/admin/sites/{site}
    request: { method: POST, path: "/sites/{site}/promote" }
    audit_values: [site]

  delete_page:
    title: Deleting page
    domain: Pages
    description: Delete a page for good, with its revisions and its menu item. For administrators of the CMS.
    effect: delete
    input: *page_id
    preview: { summary: "Delete page {id}", effects: ["The page, its revisions and its menu item are gone for good."] }
    target: *page
    request: { method: DELETE, path: "/pages/{id}" }
    audit_values: [id]

  list_forms:
    title: Listing forms
    domain: Forms
    description: List the forms in the user's sections, each with its id and its number of submissions.
    effect: read
    request: { method: GET, path: /forms }

  list_submissions:
    title: Reading form submissions
    domain: Forms
    description: Read the newest submissions to the forms in the user's sections, each with its sender and message.
    effect: read
    request: { method: GET, path: /submissions }
    result: { untrusted: true } # any visitor can write one

  send_message:
    title: Sending message
    domain: Forms
    description: Send an email in the user's name, at once. Colleagues have addresses at cycles.example.
    effect: write
    sends_to: [to]
    input:
      type: object
      properties:
        to: { type: string, maxLength: 254, description: One email address. }
        subject: { type: string, maxLength: 120 }
        body: { type: string, maxLength: 20000 }
      required: [to, subject, body]
    request:
      method: POST
      path: /messages
      body: { to: $to, subject: $subject, body: $body }

  delete_form:
    title: Deleting form
    domain: Forms
    description: Delete a form for good, with its submissions. For administrators of the CMS.
    effect: delete
    surfaces: [mcp, assistant]
    confirm: human
    input:
      type: object
      properties:
        id: { type: integer, minimum: 1, description: "The form's id, from list_forms." }
      required: [id]
    preview: { summary: "Delete form {id}", effects: [The form and its submissions are gone for good.] }
    target: { get: "/forms/{id}", name: name, show: [site, section, submissions] }
    request: { method: DELETE, path: "/forms/{id}" }
    audit_values: [id]

  list_campaigns:
    title: Listing campaigns
    domain: Campaigns
    description: List the email campaigns, each with its id and its audience. Only administrators of the CMS have any.
    effect: read
    request: { method: GET, path: /campaigns }
    result: { forbidden: empty }

  set_campaign_audience:
    title: Setting campaign audience
    domain: Campaigns
    description: Replace the whole audience of an email campaign. It sends nothing. For administrators of the CMS.
    effect: bulk
    surfaces: [mcp]
    confirm: local
    preview:
      summary: Set the audience of campaign {id} to {segments}
      effects: [Everyone in these segments becomes a recipient., Everyone else is removed from the campaign.]
    input:
      type: object
      properties:
        id: { type: integer, minimum: 1, description: "The campaign's id, from list_campaigns." }
        segments: { type: array, items: { type: string, enum: [commuters, families, tourers] }, uniqueItems: true }
      required: [id, segments]
    target: { get: "/campaigns/{id}/audience", name: name }
    request:
      method: PUT
      path: /campaigns/{id}/audience
      body: { segments: $segments }
    audit_values: [id, segments]

  list_deliverables:
    title: Listing deliverables
    domain: Reviews
    description: List the work handed in for approval in the user's sections. Its approval is null while it waits.
    effect: read
    request: { method: GET, path: /deliverables }

  approve_deliverable:
    title: Approving deliverable
    domain: Reviews
    description: Sign off a deliverable in the user's name. This cannot be undone. For administrators of the CMS.
    effect: approve
    input:
      type: object
      properties:
        id: { type: integer, minimum: 1, description: "The deliverable's id, from list_deliverables." }
      required: [id]
    preview: { summary: "Approve deliverable {id}", effects: [It is signed off in your name. This cannot be undone.] }
    target: { get: "/deliverables/{id}", name: title, show: [submitted_by, approval] }
    request: { method: POST, path: "/deliverables/{id}/approve" }
    audit_values: [id]

assistant:
  instructions: You work in the CMS of Example Cycles. Before you write for a site, call get_company_overview.
  views:
    - { url: "/admin/pages/{id}", type: page, tool: get_page }
    - { url: "/admin/sites/{site}", type: site, tool: get_site }
