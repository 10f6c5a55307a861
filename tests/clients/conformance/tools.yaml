# The suite's fixture tools that an app's route can stand behind. The test adds the workspace and the upstream.
limits: { calls_per_minute: 1000 }
tools:
  test_simple_text:
    description: Answers with text.
    effect: read
    request: { method: GET, path: /text }
  test_error_handling:
    description: Always fails.
    effect: read
    request: { method: GET, path: /error }
  test_logging_tool:
    description: Shows that a call sends no log message unasked.
    effect: read
    request: { method: GET, path: /text }
  test_streaming_elicitation:
    description: Shows that a call sends the client no request.
    effect: read
    request: { method: GET, path: /text }
  json_schema_2020_12_tool:
    description: Has the keywords that the suite looks for in a listed schema.
    effect: read
    input:
      $schema: https://json-schema.org/draft/2020-12/schema
      type: object
      $defs:
        address: { $anchor: addressDef, type: object, properties: { city: { type: string } } }
      properties:
        address: { $ref: "#/$defs/address" }
        phone: { type: string }
        email: { type: string }
      allOf: [{ anyOf: [{ required: [phone] }, { required: [email] }] }]
      if: { required: [address] }
      then: { required: [phone] }
      else: { required: [email] }
      additionalProperties: false
    request: { method: GET, path: /text, query: { phone: $phone, email: $email, address: $address } }
