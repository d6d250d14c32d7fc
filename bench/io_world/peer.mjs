// Plays a trace of the pond through Colyseus's encoder, with a StateView for each client. The encoder only: no
// sockets, encryption or input. For each line on stdin, it plays that many frames and prints what they cost.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Encoder, MapSchema, Schema, StateView, defineTypes, view } from "@colyseus/schema";

// Each field has the smallest type that keeps the precision of world.py.
const place = { x: "uint16", y: "uint16" };
const declarations = [
  { ...place, a: "uint16", b: "string" },
  { ...place, a: "uint8" },
  { ...place, a: "uint16" },
  { ...place, a: "uint16", b: "uint8" },
  { ...place, a: "uint8" },
];
class Pond extends Schema {}
const classes = declarations.map((fields, kind) => {
  const made = class extends Schema {};
  defineTypes(made, fields);
  defineTypes(Pond, { [`kind${kind}`]: { map: made } });
  view()(Pond.prototype, `kind${kind}`);
  return made;
});
Encoder.BUFFER_SIZE = 1 << 22;
const pond = new Pond();
const maps = classes.map((_, kind) => (pond[`kind${kind}`] = new MapSchema()));
const encoder = new Encoder(pond);

const frames = JSON.parse(readFileSync(process.argv[2], "utf8"));
const views = frames[0].views.map(() => new StateView());
const things = [];

function play(frame) {
  for (const [id, kind, x, y, a, b] of frame.changed) {
    const known = things[id];
    const thing = known ?? (things[id] = new classes[kind]());
    thing.x = x;
    thing.y = y;
    thing.a = a;
    if (b !== undefined) thing.b = b;
    if (!known) maps[kind].set(id.toString(36), thing);
  }
  frame.views.forEach(([came, went], client) => {
    for (const id of went) views[client].remove(things[id]);
    for (const id of came) views[client].add(things[id]);
  });
  for (const [id, kind] of frame.removed) {
    maps[kind].delete(id.toString(36));
    things[id] = undefined;
  }
  const cursor = { offset: 1 };
  encoder.encode(cursor);
  const sharedEnd = cursor.offset;
  let bytes = 0;
  for (const own of views) bytes += encoder.encodeView(own, sharedEnd, cursor).length;
  encoder.discardChanges();
  return bytes;
}

let played = 0;
for await (const line of createInterface({ input: process.stdin })) {
  const before = process.cpuUsage();
  let bytes = 0;
  for (const end = played + Number(line); played < end; played++) bytes += play(frames[played]);
  const { user, system } = process.cpuUsage(before);
  console.log(JSON.stringify({ seconds: (user + system) / 1e6, bytes: bytes / views.length }));
}
