// Loads the model and scores sentences, away from the page's own thread. No request holds a sentence.
import { InferenceSession, Tensor, env } from "./ort.js";
import { Tokenizer } from "./tokenizers.js";

const SPACE = "Ġ"; // GPT-2 spells each byte with one character, and a space with this one.
const PATIENCE = 30_000; // milliseconds with no byte
const address = (name) => new URL(name, import.meta.url).href;
// Some browsers keep nothing, as in a private window or on plain http.
const store = globalThis.caches?.open("metaphorlib-playground").catch(() => null);
let model;

// When a network drops, a request can hang for many minutes before it fails.
const inTime = (step) =>
  new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error("the download has stalled")), PATIENCE);
    step.then(resolve, reject).finally(() => clearTimeout(timer));
  });

const download = async (name, size, report) => {
  const response = await inTime(fetch(address(name), { cache: "no-store" }));
  if (!response.ok) throw new Error(`the server answered ${response.status} for ${name}`);
  const [bytes, reader] = [new Uint8Array(size), response.body.getReader()];
  let filled = 0;
  for (let part; (part = (await inTime(reader.read())).value); filled += part.length) {
    if (filled + part.length <= size) bytes.set(part, filled);
    report(part.length);
  }
  if (filled !== size) throw new Error(`${name} did not arrive whole`);
  return bytes;
};

const obtain = async (sizes) => {
  const [cache, files] = [await store, {}];
  // Earlier editions of this book only. Another book on the same host has files of its own.
  for (const { url } of (await cache?.keys()) ?? []) {
    if (url.startsWith(address("..")) && !url.startsWith(address("."))) await cache.delete(url);
  }
  let loaded = 0;
  for (const [name, size] of Object.entries(sizes)) {
    const kept = await cache?.match(address(name));
    if (kept) loaded += size;
    files[name] = kept ? await kept.arrayBuffer() : await download(name, size, (more) => postMessage({ loaded: (loaded += more) }));
    // With no room the model still runs, and the page says that it is not kept.
    if (!kept) await cache?.put(address(name), new Response(files[name])).catch(() => {});
  }
  return files;
};

const start = async (files) => {
  Object.assign(env.wasm, { numThreads: 1, wasmBinary: files["ort.wasm"] });
  const tokenizer = new Tokenizer(JSON.parse(new TextDecoder().decode(files["tokenizer.json"])), {});
  return { tokenizer, session: await InferenceSession.create(new Uint8Array(files["model.onnx"])) };
};

// As in the library, a character that takes several tokens is shown with the first of them.
const textsOf = (tokens, sentence) => {
  const [bytes, decoder] = [new TextEncoder().encode(sentence), new TextDecoder()];
  let [read, shown] = [0, 0];
  return tokens.map((token) => {
    const from = shown;
    shown = read += token.length;
    while ((bytes[shown] & 0b11000000) === 0b10000000) shown += 1;
    return decoder.decode(bytes.subarray(from, shown));
  });
};

const score = async (sentence, unspaced) => {
  const { ids, tokens } = model.tokenizer.encode(sentence, { add_special_tokens: false });
  const { logprobs, before, after } = await model.session.run({ ids: new Tensor("int64", BigInt64Array.from(ids, BigInt)) });
  const inBits = ({ data }) => Array.from(data, (logprob) => -logprob / Math.LN2);
  const [texts, bits, opening, closing] = [textsOf(tokens, sentence), inBits(logprobs), inBits(before), inBits(after)];
  const starts = tokens.flatMap((token, place) => (!place || token.startsWith(SPACE) ? [place] : []));
  // As in the library, nothing marks the end of a word in a script without spaces.
  const marksEnd = (place) => !unspaced.test(texts.slice(0, place).join("").trimEnd().slice(-1));
  const sum = (numbers) => numbers.reduce((total, one) => total + one);
  const words = starts.map((start, index) => {
    const end = starts[index + 1] ?? tokens.length;
    const correction = (marksEnd(start) ? opening[start] : 0) + (marksEnd(end) ? closing[end - 1] : 0);
    return [texts.slice(start, end).join(""), sum(bits.slice(start, end)) + correction];
  });
  return { perplexity: 2 ** (sum(bits) / bits.length), words, tokens: texts.map((text, place) => [text || "…", bits[place]]) };
};

onmessage = async ({ data: { sizes, sentences, unspaced } }) => {
  let stage = "download";
  try {
    const files = model ?? (await obtain(sizes));
    postMessage({ stage: (stage = "run") });
    model ??= await start(files);
    const readings = [];
    for (const sentence of sentences) readings.push(await score(sentence, new RegExp(unspaced)));
    postMessage({ readings });
  } catch (error) {
    postMessage({ failed: stage, cause: String(error.message ?? error) });
  }
};
