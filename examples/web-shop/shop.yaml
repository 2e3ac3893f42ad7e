openapi: 3.0.3
info: {title: Shop, version: "1"}
security: [{bearer: []}]
paths:
  /products:
    get:
      security: []
      responses:
        "200":
          description: All products
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Product"}}
        "503": {$ref: "#/components/responses/Refusal"}
  /orders:
    get:
      responses:
        "200":
          description: Your latest orders
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Order"}}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [product_id, quantity]
              properties:
                product_id: {type: integer, minimum: 1, maximum: 1000000}
                quantity: {type: integer, minimum: 1, maximum: 5}
      responses:
        "201": {$ref: "#/components/responses/Order"}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /orders/{order_id}:
    parameters: [{$ref: "#/components/parameters/OrderId"}]
    get:
      responses:
        "200": {$ref: "#/components/responses/Order"}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /orders/{order_id}/pay:
    parameters: [{$ref: "#/components/parameters/OrderId"}]
    post:
      responses:
        "200": {$ref: "#/components/responses/Order"}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /webhooks/top-up:
    post:
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [event_id, customer, cents]
              properties:
                event_id: {type: string, pattern: "^[a-z0-9-]{1,40}$"}
                customer: {type: string, pattern: "^[a-z0-9-]{1,40}$", example: first}
                cents: {type: integer, minimum: 1, maximum: 100000}
      responses:
        "200": {description: Received}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /account:
    get:
      responses:
        "200":
          description: Your account
          content:
            application/json:
              schema:
                type: object
                required: [name, credit]
                properties: {name: {type: string}, credit: {type: integer}}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  parameters:
    OrderId: {name: order_id, in: path, required: true, schema: {type: integer, minimum: 1}}
  responses:
    Order:
      description: The order
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Order"}
    Refusal:
      description: Why not
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {type: string}}}
  schemas:
    Product:
      type: object
      required: [id, name, cents, stock]
      properties: {id: {type: integer}, name: {type: string}, cents: {type: integer}, stock: {type: integer}}
    Order:
      type: object
      required: [id, product_id, quantity, cents, status]
      properties:
        id: {type: integer}
        product_id: {type: integer}
        quantity: {type: integer}
        cents: {type: integer}
        status: {type: string, enum: [open, paying, paid]}
