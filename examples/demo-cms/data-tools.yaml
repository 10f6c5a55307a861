  db_schema:
    title: Listing tables
    domain: Operations
    description: List the tables of the reporting database, with the columns of those that db_query may read.
    effect: read
    database: { schema: reports }

  db_query:
    title: Querying reports
    domain: Operations
    description: Run one SELECT on the reporting database. Call db_schema first.
    effect: read
    database: { query: reports }

  read_logs:
    title: Reading logs
    domain: Operations
    description: Read the newest entries of the CMS's log, which has each change and each refused request.
    effect: read
    logs: [cms]

databases:
  reports: { file: REPORTS_FILE, tables: [orders] }

logs:
  cms: LOG_FILE
