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
  - sep-2164-resource-not-found
  - caching:sep-2549-prompts-list-caching-hints
  - caching:sep-2549-resources-list-caching-hints
  - caching:sep-2549-resources-templates-list-caching-hints
  # No tool needs a capability of the client, so the suite has none with which to provoke this refusal.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  # No tool asks the client for input, so the fixtures that answer `input_required` cannot be served.
  - input-required-result-basic-elicitation
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-request-state
  - input-required-result-multiple-input-requests
  - input-required-result-multi-round
  - input-required-result-missing-input-response
  - input-required-result-non-tool-request
  - input-required-result-result-type
  - input-required-result-tampered-state
  - input-required-result-capability-check
  - input-required-result-ignore-extra-params
# The suite runs these too, without scoring them:
#   tasks-*: they call tools of their own that run long, whereas here only a parked call is a task.
#   http-custom-header-server-validation: no listed tool asks for an `x-mcp-header`.
