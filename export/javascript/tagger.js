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
    const runs = []; // the tokens of each entity
    for (const token of every.flat()) {
      if (!plain && "IMEL".includes(token.label[0])) {
        runs.at(-1).push(token); // goes on with the entity before it
      } else if (plain || token.label !== "O") {
        runs.push([token]);
      }
    }
    const characters = [...text];
    return runs.flatMap((tokens) => {
      const words = tokens.filter((token) => !/^\s$/.test(token.characters.join(""))); // some models read spaces as tokens
      if (!words.length) return [];
      const [{ label, confidence }, start, end] = [tokens[0], words[0].start, words.at(-1).end];
      return { start, end, label: plain ? label : label.slice(2), confidence, text: characters.slice(start, end).join("") };
    });
  }

  return { metadata, entities, release: () => session.release() };
}

/** The text as the model reads it, and where each of its code points starts and ends in the given text. */
function normalize(text, { character_map: map, mark_pattern: mark }) {
  const [pieces, origins] = [[], []];
  let at = 0;
  for (const [cluster] of text.matchAll(new RegExp(map ? `[^]${mark}{0,30}` : "[^]", "gu"))) {
    const given = [...cluster];
    const piece = map ? given.map((character) => map[character] ?? character).join("").normalize("NFC") : cluster;
    const [size, end] = [[...piece].length, at + given.length];
    for (let index = 0; index < size; index++) {
      const start = Math.min(at + index, end - 1);
      origins.push([start, index === size - 1 ? end : start + 1]);
    }
    pieces.push(piece);
    at = end;
  }
  return [pieces.join(""), origins];
}

function* sentences(given, metadata) {
  const [text, origins] = normalize(given, metadata);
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
    tokens.push({ characters, start: origins[start][0], end: origins[points - 1][1] });
  }
  if (tokens.length) yield tokens;
}
