// From raw text to entities, on onnxruntime-node or onnxruntime-web.

import { readMetadata } from "./metadata.js";

const BATCH_TOKENS = 1024; // with padding

/** A tagger from the runtime's module and the bytes of a model.onnx. */
export async function load(ort, bytes) {
  const session = await ort.InferenceSession.create(bytes, { intraOpNumThreads: 1 }).catch((cause) => {
    throw new Error("This file is damaged, or is no ONNX model.", { cause });
  });
  const metadata = readMetadata(bytes);
  if (metadata.format_version !== 1 || !metadata.labels) {
    throw new Error("This is no kerascrf model of format version 1.");
  }
  const { labels, max_chars: width, max_tokens: limit } = metadata;
  const plain = metadata.scheme === "plain";

  /** Gives each token of these sentences, of which the first is the longest, its label and its span's confidence. */
  async function run(batch) {
    const size = batch[0].length;
    if (size > limit) throw new Error(`A sentence has ${size} tokens, and the limit is ${limit}.`);
    const slots = batch.flatMap((tokens, row) => tokens.map((token, index) => [token, row * size + index]));
    const codes = new Int32Array(batch.length * size * width);
    for (const [{ characters }, slot] of slots) {
      const points = characters.slice(0, width).map((character) => character.codePointAt(0) || 0xfffd);
      codes.set(points, slot * width);
    }
    const { tags, span_confidence: confidence } = await session.run({
      tokens: new ort.Tensor(codes, [batch.length, size, width]),
      lengths: new ort.Tensor(Int32Array.from(batch, (tokens) => tokens.length), [batch.length]),
    });
    for (const [token, slot] of slots) [token.label, token.confidence] = [labels[tags.data[slot]], confidence.data[slot]];
  }

  /** Offsets count code points, as everywhere in kerascrf: slice `[...text]` by them, not `text`. */
  async function entities(text) {
    const every = [...sentences(text, metadata)];
    const waiting = [...every].sort((a, b) => b.length - a.length);
    while (waiting.length) await run(waiting.splice(0, Math.max(1, Math.floor(BATCH_TOKENS / waiting[0].length))));
    const found = [];
    for (const { start, end, label, confidence } of every.flat()) {
      if (!plain && "IMEL".includes(label[0])) {
        found.at(-1).end = end; // goes on with the entity before it
      } else if (plain || label !== "O") {
        found.push({ start, end, label: plain ? label : label.slice(2), confidence });
      }
    }
    const characters = [...text];
    return found.map((entity) => ({ ...entity, text: characters.slice(entity.start, entity.end).join("") }));
  }

  return { metadata, entities, release: () => session.release() };
}

function* sentences(text, metadata) {
  if (metadata.unsegmented_pattern && new RegExp(metadata.unsegmented_pattern, "u").test(text)) {
    throw new Error("This model learnt from words. Put spaces between them, or train with --split-characters.");
  }
  const matches = (pattern) => text.matchAll(new RegExp(pattern, "gu"));
  const ends = Array.from(matches(metadata.sentence_pattern), (match) => match.index + match[0].length).reverse();
  let [tokens, units, points] = [[], 0, 0]; // how far the text is read, in UTF-16 units and in code points
  for (const match of matches(metadata.token_pattern)) {
    for (; ends.at(-1) <= match.index; ends.pop()) {
      if (tokens.length) yield tokens;
      tokens = [];
    }
    const characters = [...match[0]];
    const start = points + [...text.slice(units, match.index)].length;
    [units, points] = [match.index + match[0].length, start + characters.length];
    tokens.push({ characters, start, end: points });
  }
  if (tokens.length) yield tokens;
}
