// Checks a description against the OpenAPI specification's own schema, and that every reference resolves.
// usage: node openapi.js FILE

import { Validator } from "@seriousme/openapi-schema-validator";

const validator = new Validator();
const { valid, errors } = await validator.validate(process.argv[2]);
if (!valid) throw new Error(JSON.stringify(errors, null, 2));
validator.resolveRefs();
console.log(validator.version);
