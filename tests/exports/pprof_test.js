// Reads the pprof export with Go's pprof.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as inputs from "./inputs.js";

const PPROF = `${process.env.LIBPROF_CACHE}/go-1.23/go/pkg/tool/linux_${process.arch === "x64" ? "amd64" : process.arch}/pprof`;

function pprof(file, ...flags) {
  return inputs.run(PPROF, ["-symbolize=none", ...flags, file], { env: { HOME: inputs.TMP } });
}

/** Each sample type's total, leaving out zeros as the JSON report does. */
function totals(file) {
  const [header, ...lines] = pprof(file, "-raw")
    .split(/^Samples:\n/m)[1]
    .split("\n");
  const rows = lines
    .filter((line) => /^( +\d+){20,}:/.test(line))
    .map((line) => line.split(":")[0].trim().split(/ +/).map(Number));
  const sums = header
    .trim()
    .split(" ")
    .map((type, i) => [type.split("/")[0], inputs.sum(rows.map((row) => row[i]))]);
  return Object.fromEntries(sums.filter(([, total]) => total !== 0));
}

/** Each function's own nanoseconds. */
function flat(file, ...flags) {
  const table = pprof(file, "-top", "-unit=ns", "-nodefraction=0", ...flags);
  const rows = [...table.matchAll(/^ *(\d+)ns(?: +\S+){4} {2}(.*)$/gm)];
  return Object.fromEntries(rows.map(([, ns, name]) => [name, Number(ns)]));
}

const { US, MARKUP, LONG_NAME } = inputs;
const story = inputs.exportFixture("story", "pprof");

test("every metric is a sample type with its exact total", () => {
  assert.deepEqual(totals(story), inputs.STORY);
  assert.deepEqual(flat(story, "-sample_index=cpu_idle_cause"), {
    a: 65 * US,
    [LONG_NAME]: 150 * US,
  });
  assert.deepEqual(flat(story, "-sample_index=gil_wait"), {});
});

test("it opens on the metric that was asked for", () => {
  assert.match(pprof(story, "-top"), /^Type: cpu$/m);
  assert.match(
    pprof(inputs.exportFixture("story", "pprof", "gpu_time"), "-top"),
    /^Type: gpu_time$/m,
  );
});

test("inline frames, mappings, build ids and caveats are there", () => {
  const raw = pprof(story, "-raw");
  assert.match(raw, /0x10000001006 M=1 Parse\(\) story.cc:2\b.*\n +Load\(\) story.cc:6\b/);
  assert.match(raw, /\/opt\/story\/bin\/story 00112233445566778899aabbccddeeff01234567 /);
  assert.match(raw, /^Comment: CUDA was simulated/m);
  assert.match(raw, /^Comment: .* 3 sample_ring_full/m);
  assert.ok(raw.includes(inputs.REPAIRED_NAME));
  assert.equal(flat(story)["Parse() (inline)"], 200 * US);
});

test("labels select a thread or a range", () => {
  assert.deepEqual(flat(story, "-tagfocus=tid=^101$"), { [MARKUP]: 300 * US });
  for (const label of ["thread=main", "range=step"]) {
    assert.equal(inputs.sum(Object.values(flat(story, `-tagfocus=${label}`))), 780 * US);
  }
});

test("an empty profile opens", () => {
  assert.deepEqual(totals(inputs.exportFixture("empty", "pprof")), {});
});

test("a real trace has the report's totals", inputs.NEEDS_TRACE, () => {
  const { file, report } = inputs.exportWithReport(inputs.TRACE, "pprof");
  assert.ok(report.totals.gpu_idle_cause > 0);
  assert.deepEqual(totals(file), report.totals);
});

test("a real recording has the report's totals, and its program first", () => {
  const { file, report } = inputs.exportWithReport(inputs.record(), "pprof", "pb.gz");
  assert.ok(report.totals.cpu > 0);
  assert.deepEqual(totals(file), report.totals);
  assert.match(pprof(file, "-top"), /^File: perl\nBuild ID: [0-9a-f]{40}$/m);
});
