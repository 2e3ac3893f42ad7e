openapi: 3.0.3
info: {title: Payments, version: "1"}
paths:
  /totals:
    get:
      responses:
        "200":
          description: How many charges there are, and for how many references
          content:
            application/json:
              schema:
                type: object
                required: [charges, references]
                properties: {charges: {type: integer}, references: {type: integer}}
        "503": {description: The database is away}
