"""A small CLgen config and corpus, and the command run in this process."""

import logging

from progsmith.cli.clgen import run
from progsmith.cli.clgen_steps import HEADING

CONFIG = """\
working_dir: "$PWD/cache"
model {
  corpus {
    local_directory: "$PWD/corpus"
    contentfile_separator: "\\n\\n"
    ascii_character_atomizer: true
  }
  architecture {
    backend: TENSORFLOW
    neuron_type: LSTM
    num_layers: 1
    neurons_per_layer: 16
    post_layer_dropout_micros: 0
  }
  training {
    num_epochs: 2
    batch_size: 4
    sequence_length: 16
    shuffle_corpus_contentfiles_between_epochs: false
    adam_optimizer {
      initial_learning_rate_micros: 2000
      learning_rate_decay_per_epoch_micros: 50000
      beta_1_micros: 900000
      beta_2_micros: 999000
      normalized_gradient_clip_micros: 5000000
    }
  }
}
sampler {
  start_text: "kernel void A("
  batch_size: 4
  sequence_length: 64
  temperature_micros: 800000
  termination_criteria { symtok { depth_increase_token: "{" depth_decrease_token: "}" } }
  termination_criteria { maxlen { maximum_tokens_in_sample: 40 } }
}
"""
ADAM = CONFIG[CONFIG.index("adam_optimizer") : CONFIG.index("  }\n}\nsampler")]
MODEL = CONFIG[CONFIG.index("model {") : CONFIG.index("sampler {")]
FILES = {f"{n}.cl": f"kernel void A(global int* a) {{\n  a[{n}] = {n * n};\n}}" for n in range(6)}


def write_config(folder, *replacements, name="config.pbtxt"):
    """Each pair of replacements is an old text of the config and a new one."""
    text = CONFIG
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    if not (folder / "corpus").exists():
        (folder / "corpus").mkdir(parents=True)
        for file, content in FILES.items():
            (folder / "corpus" / file).write_text(content)
    (folder / name).write_text(text)
    return folder / name


class Clgen:
    """Runs the command on a config with replacements, and gives its stdout."""

    def __init__(self, folder, capsys):
        self.folder, self._capsys, self.stderr = folder, capsys, ""

    def __call__(self, *flags, changed=(), status=0):
        config = write_config(self.folder, *changed)
        level = logging.getLogger("progsmith").level
        ended = run([f"--config={config}", "--clgen_per_epoch_test_samples=0", *map(str, flags)])
        logging.getLogger("progsmith").setLevel(level)
        stdout, self.stderr = self._capsys.readouterr()
        assert ended == status, self.stderr
        return stdout

    def samples(self, *flags, changed=()):
        first, *parts = self("--min_samples=4", *flags, changed=changed).split(f"{HEADING}\n\n")
        assert first == ""
        assert all(part.endswith("\n\n") for part in parts)
        return [part[:-2] for part in parts]

    def cache_path(self, kind, changed=()):
        return self.folder / self(f"--print_cache_path={kind}", changed=changed).strip()
