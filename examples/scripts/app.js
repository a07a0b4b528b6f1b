// Holds 48 MiB outside the garbage-collected heap, in loadRecords.

const kept = [];

function loadRecords() {
  kept.push(Buffer.alloc(48 << 20));
}

function start() {
  loadRecords();
}

function main() {
  start();
}

main();
