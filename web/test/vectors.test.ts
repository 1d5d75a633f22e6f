/** The vectors to which `tests/pipe/online/test_vectors.py` holds the Python end too. */

import { bytesToHex as hex, concatBytes, hexToBytes as unhex } from "@noble/hashes/utils.js";
import assert from "node:assert/strict";
import { test } from "node:test";
import vectors from "../../tests/data/online-vectors.json";
import { encodeHello, parseReply, type Role } from "../src/online/hello";
import { findInvitation } from "../src/online/invitation";
import { credentialOf, KeyAgreement } from "../src/online/keys";
import { Records } from "../src/online/records";

function agreement(exchange: (typeof vectors.exchanges)[number], role: Role) {
  const credential = { mailbox: unhex(exchange.mailbox), secret: unhex(exchange.secret) };
  return new KeyAgreement(role, credential, unhex(exchange[role].entropy));
}

test("hellos and replies", () => {
  for (const { role, digits, token, bytes } of vectors.hellos) {
    const { mailbox } = credentialOf({ mailbox: digits, secret: "" });
    assert.equal(hex(encodeHello(role as Role, mailbox, unhex(token))), bytes);
  }
  for (const [bytes, name] of Object.entries(vectors.replies)) {
    assert.equal(parseReply(unhex(bytes)), name);
  }
});

test("key exchanges, in both roles", () => {
  for (const exchange of vectors.exchanges) {
    for (const role of ["share", "join"] as const) {
      const [ours, theirs] = [exchange[role], exchange[role === "share" ? "join" : "share"]];
      const side = agreement(exchange, role);
      assert.equal(hex(side.offer), ours.offer);
      assert.deepEqual(side.finish(unhex(theirs.offer)), {
        ourConfirmation: unhex(ours.confirmation),
        theirConfirmation: unhex(theirs.confirmation),
        sending: unhex(ours.records),
        receiving: unhex(theirs.records),
        reunion: {
          mailbox: unhex(exchange.reunion.mailbox),
          secret: unhex(exchange.reunion.secret),
        },
      });
    }
  }
});

test("bad offers", () => {
  assert(vectors.exchanges[0]);
  for (const [name, offer] of Object.entries(vectors.bad_offers)) {
    assert.equal(agreement(vectors.exchanges[0], "share").finish(unhex(offer)), null, name);
  }
});

const key = unhex(vectors.records.key);
const records = vectors.records.stream.map(({ kind, payload }) => ({
  kind,
  payload: unhex(payload),
}));
const sealed = vectors.records.stream.map((record) => unhex(record.sealed));

test("records, however they are cut", () => {
  const sender = new Records(key, key);
  assert.deepEqual(
    records.map(({ kind, payload }) => sender.seal(kind, payload)),
    sealed,
  );
  const stream = concatBytes(...sealed);
  for (let cut = 0; cut < stream.length; cut++) {
    const receiver = new Records(key, key);
    const opened = [...receiver.open(stream.slice(0, cut)), ...receiver.open(stream.slice(cut))];
    assert.deepEqual(opened, records);
  }
});

test("a record that is changed, dropped or repeated ends the stream", () => {
  const [first, second, third] = sealed as [Uint8Array, Uint8Array, Uint8Array];
  const changed = Array.from(second, (_, at) => second.map((byte, i) => (i === at ? ~byte : byte)));
  for (const next of [first, third, ...changed]) {
    const opened = [...new Records(key, key).open(concatBytes(first, next, third))];
    assert.deepEqual(opened, [records[0], "tampered"]);
  }
});

test("invitations and links", () => {
  for (const { text, code, relay } of vectors.invitations) {
    const found = findInvitation(text);
    const got =
      typeof found === "string" ? [null, null] : [`${found.mailbox}-${found.secret}`, found.relay];
    assert.deepEqual(got, [code, relay], text);
  }
});
