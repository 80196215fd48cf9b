// An ordinary API for booking meeting rooms, with its data in memory. Like many company apps, it
// believes the proxy in front of it about who is calling, so it listens only on loopback.

import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const { PORT = 9300 } = process.env;
const document = readFileSync(new URL("openapi.yaml", import.meta.url));
const rooms = [
  { id: "attic", seats: 4 },
  { id: "library", seats: 8 },
  { id: "hall", seats: 40 },
];
const bookings = new Map();
let lastId = 0;

const problem = (status, message) => [status, { message }];

function book(user, { room, day, purpose }) {
  if (!rooms.some(({ id }) => id === room)) return problem(422, "There is no such room.");
  if (!/^\d{4}-\d\d-\d\d$/.test(day)) return problem(422, "A day is written YYYY-MM-DD.");
  const taken = [...bookings.values()].find((it) => it.room === room && it.day === day);
  if (taken) return problem(409, `${taken.user} has that room on that day.`);
  const booking = { id: ++lastId, room, day, purpose, user };
  bookings.set(booking.id, booking);
  return [201, booking];
}

function cancel(user, id) {
  if (bookings.get(id)?.user !== user) return problem(404, "You have no such booking.");
  bookings.delete(id);
  return [204];
}

async function route(request) {
  const user = request.headers["remote-user"];
  if (!user) return problem(401, "Nobody is signed in.");
  const { pathname, searchParams } = new URL(request.url, "http://localhost");
  const [, path, id] = pathname.match(/^(.*?)(\d*)$/);
  switch (`${request.method} ${path}`) {
    case "GET /api/rooms":
      return [200, rooms.filter(({ seats }) => seats >= Number(searchParams.get("seats")))];
    case "GET /api/bookings":
      return [200, [...bookings.values()].filter((booking) => booking.user === user)];
    case "POST /api/bookings":
      return book(user, await json(request));
    case "DELETE /api/bookings/":
      return cancel(user, Number(id));
    default:
      return problem(404, "Nothing is here.");
  }
}

createServer(async (request, response) => {
  if (request.url === "/openapi.yaml") {
    response.writeHead(200, { "content-type": "application/yaml" }).end(document);
    return;
  }
  const [status, body] = await route(request).catch(() => problem(400, "The request is malformed."));
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}).listen(PORT, "127.0.0.1", () => console.log(`rooms is listening on 127.0.0.1:${PORT}`));
