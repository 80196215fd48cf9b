openapi: 3.1.0
info: { title: Rooms, version: "1" }
servers: [{ url: /api }]
paths:
  /rooms:
    get:
      operationId: listRooms
      summary: List the meeting rooms
      parameters:
        - name: seats
          in: query
          description: Only rooms with at least this many seats.
          schema: { type: integer, minimum: 1 }
      responses:
        "200": { description: The rooms. }
  /bookings:
    get:
      operationId: listBookings
      summary: List your bookings
      responses:
        "200": { description: The bookings. }
    post:
      operationId: bookRoom
      summary: Book a room for a day
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Booking" }
      responses:
        "201": { description: The booking. }
        "409": { description: The room is taken. }
  /bookings/{id}:
    delete:
      operationId: cancelBooking
      summary: Cancel a booking
      description: Anyone can then book the room for that day.
      parameters:
        - { name: id, in: path, required: true, schema: { type: integer } }
      responses:
        "204": { description: It is cancelled. }
components:
  schemas:
    Booking:
      type: object
      required: [id, room, day]
      properties:
        id: { type: integer, readOnly: true }
        room: { type: string, description: A room's id. }
        day: { type: string, format: date }
        purpose: { type: string }
