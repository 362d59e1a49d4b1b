"""What metaphorlib is timed against: minicons, and plain batched transformers in corpus order."""

import torch
import transformers
from minicons import scorer

AUTO_CLASSES = {
    "causal": transformers.AutoModelForCausalLM,
    "masked": transformers.AutoModelForMaskedLM,
    "encoder-decoder": transformers.AutoModelForSeq2SeqLM,
}
SCORERS = {
    "causal": scorer.IncrementalLMScorer,
    "masked": scorer.MaskedLMScorer,
    "encoder-decoder": scorer.Seq2SeqScorer,
}


def batched(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


class Plain:
    def __init__(self, name, architecture):
        self.architecture = architecture
        self.network = AUTO_CLASSES[architecture].from_pretrained(name, dtype=torch.float32).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token

    @torch.inference_mode()
    def score(self, texts, contexts, size):
        """The mean log-probability of each text."""
        if self.architecture == "encoder-decoder":
            pairs = zip(batched(texts, size), batched(contexts, size), strict=True)
            return [score for pair in pairs for score in self._seq2seq(*pair)]
        method = self._causal if self.architecture == "causal" else self._masked
        return [score for batch in batched(texts, size) for score in method(batch)]

    @torch.inference_mode()
    def generate(self, prompts, size, max_new_tokens, stop=(), cue="", chat=True, **_):
        if chat:
            turns = [[{"role": "user", "content": prompt.rstrip()}] for prompt in prompts]
            opened = self.tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
            prompts = [text + cue.lstrip() for text in opened]
        answers = []
        for batch in batched(prompts, size):
            inputs = self.tokenizer(batch, padding=True, padding_side="left", return_tensors="pt")
            written = self.network.generate(
                **inputs,
                do_sample=False,
                max_new_tokens=max_new_tokens,
                stop_strings=list(stop) or None,
                tokenizer=self.tokenizer,
            )
            answers += self.tokenizer.batch_decode(
                written[:, inputs.input_ids.shape[1] :], skip_special_tokens=True
            )
        return [answer.split(stop[0])[0] for answer in answers] if stop else answers

    def _padded(self, texts, **settings):
        return self.tokenizer(texts, padding=True, return_tensors="pt", **settings)

    def _causal(self, texts):
        inputs = self._padded(texts)
        logits = self.network(**inputs, use_cache=False).logits
        return mean_logprobs(logits[:, :-1], inputs.input_ids[:, 1:], inputs.attention_mask[:, 1:])

    def _seq2seq(self, texts, contexts):
        targets = self._padded(texts)
        shifted = self.network.prepare_decoder_input_ids_from_labels(targets.input_ids)
        logits = self.network(**self._padded(contexts), decoder_input_ids=shifted, use_cache=False).logits
        return mean_logprobs(logits, targets.input_ids, targets.attention_mask)

    def _masked(self, texts):
        inputs = self._padded(texts, return_special_tokens_mask=True)
        owners, places = (inputs.special_tokens_mask == 0).nonzero().T
        rows, ids = torch.arange(len(owners)), inputs.input_ids[owners]
        tokens = ids[rows, places]
        ids[rows, places] = self.tokenizer.mask_token_id
        logits = self.network(input_ids=ids, attention_mask=inputs.attention_mask[owners]).logits[
            rows, places
        ]
        logprobs = logits.log_softmax(-1)[rows, tokens]
        return [logprobs[owners == owner].mean().item() for owner in range(len(texts))]


def mean_logprobs(logits, ids, mask):
    logprobs = logits.log_softmax(-1).gather(2, ids[..., None])[..., 0]
    return ((logprobs * mask).sum(1) / mask.sum(1)).tolist()


class Minicons:
    def __init__(self, name, architecture):
        self.architecture = architecture
        # Given only a name, minicons resizes T5's vocabulary, which changes every score.
        loaded = Plain(name, architecture)
        self.scorer = SCORERS[architecture](loaded.network, "cpu", tokenizer=loaded.tokenizer)
        # minicons 0.3.39 calls a method that transformers 5 has removed.
        self.scorer.tokenizer.batch_encode_plus = self.scorer.tokenizer.__call__

    @torch.inference_mode()
    def score(self, texts, contexts, size):
        if self.architecture == "encoder-decoder":
            # minicons adds no end token to either side, and the paper's method has both.
            ended = ([text + self.scorer.tokenizer.eos_token for text in side] for side in (contexts, texts))
            pairs = zip(*(batched(side, size) for side in ended), strict=True)
            return [score for pair in pairs for score in self.scorer.conditional_score(*pair)]
        return [score for batch in batched(texts, size) for score in self.scorer.sequence_score(batch)]
