# Expected failures. The suite also fails if one of these passes.
server:
  # A result is the answer of an app, passed on as text and JSON. There are no other kinds of content.
  - tools-call-image
  - tools-call-audio
  - tools-call-embedded-resource
  - tools-call-mixed-content
  # A call is one HTTP request to the app, which reports no progress.
  - tools-call-with-progress
  # toolgate declares only the `tools` capability: it has no completions, prompts or resources.
  - completion-complete
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image
  - resources-list
  - resources-read-text
  - resources-read-binary
  - resources-templates-read
  - resources-subscribe
  - resources-unsubscribe
  # The `logging` capability is not declared. What happened is in the audit log.
  - logging-set-level
  - tools-call-with-logging
  # These need a session, in which the server sends requests to the client.
  - tools-call-sampling
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
  # The suite warns when a server gives out no session id. The protocol leaves that to the server.
  - server-sse-multiple-streams:server-sse-multiple-streams-session
