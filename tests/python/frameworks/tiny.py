"""A tokenizer, texts and models that need no download."""

import random

import tokenizers
import transformers

SPECIAL = ["[UNK]", "[EOS]", "[PAD]"]
WORDS = [f"w{n}" for n in range(37)]
SIZE = len(SPECIAL) + len(WORDS)


def tokenizer(**options):
    vocabulary = {word: id for id, word in enumerate(SPECIAL + WORDS)}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="[PAD]", eos_token="[EOS]", unk_token="[UNK]", **options
    )


def texts(count, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(2, 14))) for _ in range(count)]


_SMALL = dict(
    vocab_size=SIZE,
    hidden_size=16,
    intermediate_size=16,
    num_hidden_layers=1,
    num_attention_heads=2,
    max_position_embeddings=64,
    pad_token_id=2,
)


def classifier():
    transformers.set_seed(0)
    return transformers.BertForSequenceClassification(transformers.BertConfig(**_SMALL))


def causal_model():
    transformers.set_seed(0)
    config = transformers.LlamaConfig(**_SMALL, bos_token_id=None, eos_token_id=1)
    return transformers.LlamaForCausalLM(config)


def translator():
    sizes = dict(d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
    config = transformers.T5Config(
        vocab_size=SIZE, **sizes, pad_token_id=2, decoder_start_token_id=1
    )
    return transformers.T5ForConditionalGeneration(config)
