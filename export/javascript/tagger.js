// From raw text to entities, on onnxruntime-node or onnxruntime-web.

import { readMetadata } from "./metadata.js";

/** A tagger from the runtime's module and the bytes of a model.onnx. */
export async function load(ort, bytes) {
  const session = await ort.InferenceSession.create(bytes).catch((cause) => {
    throw new Error("This file is damaged, or is no ONNX model.", { cause });
  });
  const metadata = readMetadata(bytes);
  if (metadata.format_version !== 1 || !metadata.labels) {
    throw new Error("This is no kerascrf model of format version 1.");
  }
  const { labels, max_chars: width, max_tokens: limit } = metadata;
  const plain = metadata.scheme === "plain";

  function run(tokens) {
    if (tokens.length > limit) throw new Error(`A sentence has ${tokens.length} tokens, and the limit is ${limit}.`);
    const codes = new Int32Array(tokens.length * width);
    tokens.forEach(({ characters }, index) => {
      const points = characters.slice(0, width).map((character) => character.codePointAt(0) || 0xfffd);
      codes.set(points, index * width);
    });
    return session.run({
      tokens: new ort.Tensor(codes, [1, tokens.length, width]),
      lengths: new ort.Tensor(Int32Array.of(tokens.length), [1]),
    });
  }

  /** Offsets count code points, as everywhere in kerascrf: slice `[...text]` by them, not `text`. */
  async function entities(text) {
    const found = [];
    for (const tokens of sentences(text, metadata)) {
      const { tags, span_confidence: confidence } = await run(tokens);
      tokens.forEach(({ start, end }, index) => {
        const label = labels[tags.data[index]];
        if (!plain && "IMEL".includes(label[0])) {
          found.at(-1).end = end; // goes on with the entity before it
        } else if (plain || label !== "O") {
          found.push({ start, end, label: plain ? label : label.slice(2), confidence: confidence.data[index] });
        }
      });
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
