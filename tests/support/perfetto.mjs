// Usage: node perfetto.mjs ENGINE_DIRECTORY TRACE QUERY...
// Loads a trace in Perfetto's own trace processor, and prints each query's one column of text, a line for each row.

import {Buffer} from 'node:buffer';
import {readFileSync} from 'node:fs';
import process from 'node:process';
import {setTimeout} from 'node:timers/promises';
import {runInThisContext} from 'node:vm';

const [engine, trace, ...queries] = process.argv.slice(2);

const varint = (value) => (value < 128 ? [value] : [value % 128 + 128, ...varint(Math.floor(value / 128))]);
const number = (field, value) => Buffer.from([...varint(field * 8), ...varint(value)]);
const bytes = (field, body) => Buffer.concat([Buffer.from([...varint(field * 8 + 2), ...varint(body.length)]), body]);

// The values of a protobuf message's length-delimited field.
function fields(message, wanted) {
  const found = [];
  let at = 0;
  const read = () => (message[at] < 128 ? message[at++] : message[at++] - 128 + 128 * read());
  while (at < message.length) {
    const tag = read();
    const value = read();
    if (tag % 8 !== 2) continue;
    if (tag >> 3 === wanted) found.push(message.subarray(at, at + value));
    at += value;
  }
  return found;
}

// The engine expects to be in a web worker.
Object.assign(globalThis, {
  self: globalThis,
  location: {href: 'engine'},
  importScripts() {},
  XMLHttpRequest: class {
    open() {}
    send() {
      this.response = readFileSync(`${engine}/trace_processor.wasm`);
    }
  },
});
runInThisContext(readFileSync(`${engine}/engine_bundle.js`, 'utf8'));
let replies = [];
const port = {postMessage: (data) => replies.push(data)};
globalThis.onmessage({data: port});
await setTimeout(10); // it finishes starting in a promise

function call(method, argument = Buffer.alloc(0)) {
  replies = [];
  port.onmessage({data: bytes(1, Buffer.concat([number(2, method), argument]))});
  return fields(Buffer.concat(replies), 1);
}

for (const error of call(1, bytes(101, readFileSync(trace))).flatMap((reply) => fields(reply, 201)).flatMap((r) => fields(r, 2)))
  throw new Error(String(error));
call(2);
for (const query of queries) {
  for (const result of call(3, bytes(103, bytes(1, Buffer.from(query)))).flatMap((reply) => fields(reply, 203))) {
    for (const error of fields(result, 2)) throw new Error(String(error));
    for (const text of fields(result, 3).flatMap((batch) => fields(batch, 5)))
      process.stdout.write(String(text).replaceAll('\0', '\n'));
  }
}
