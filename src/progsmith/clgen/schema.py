"""Defines the protobuf messages of CLgen's configs and outputs, older dialects included.

A field is `name number type`, then `*` if it repeats, or the name of its oneof. Numbers from 900
are for fields that only text and JSON can hold.
"""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto

_RATE = "initial_learning_rate_micros 1 int32; learning_rate_decay_per_epoch_micros 2 int32"
_MESSAGES = {
    "Instance": """working_dir 1 string; model 2 Model origin; pretrained_model 4 string origin;
        sampler 3 Sampler""",
    "Instances": "instance 1 Instance *",
    "Model": "corpus 1 Corpus; architecture 2 NetworkArchitecture; training 3 TrainingOptions",
    "ModelMeta": "config 1 Model",
    "Corpus": """content_id 1 string source; local_directory 2 string source;
        local_tar_archive 3 string source; pre_encoded_corpus_url 4 string source;
        path 900 string source; ascii_character_atomizer 20 bool atomizer;
        greedy_multichar_atomizer 21 GreedyMulticharAtomizer atomizer; preprocessor 30 string *;
        contentfile_separator 32 string""",
    "GreedyMulticharAtomizer": "tokens 1 string *",
    "NetworkArchitecture": """backend 1 Backend; embedding_size 2 int32; neuron_type 3 NeuronType;
        neurons_per_layer 4 int32; num_layers 5 int32; post_layer_dropout_micros 6 int32""",
    "TrainingOptions": """num_epochs 1 int32; sequence_length 2 int32;
        shuffle_corpus_contentfiles_between_epochs 3 bool; batch_size 4 int32;
        adam_optimizer 10 AdamOptimizer optimizer; rmsprop_optimizer 11 RmsPropOptimizer optimizer;
        initial_learning_rate 900 double; percent_learning_rate_decay_per_epoch 901 double;
        gradient_clip 902 double; save_intermediate_checkpoints 903 bool""",
    "AdamOptimizer": f"""{_RATE}; beta_1_micros 3 int32; beta_2_micros 4 int32;
        normalized_gradient_clip_micros 5 int32""",
    "RmsPropOptimizer": _RATE,
    "Sampler": """start_text 1 string; batch_size 2 int32; temperature_micros 3 int32;
        termination_criteria 4 SampleTerminationCriterion *; sequence_length 5 int32""",
    "SampleTerminationCriterion": """maxlen 1 MaxTokenLength criterion;
        symtok 2 SymmetricalTokenDepth criterion""",
    "MaxTokenLength": "maximum_tokens_in_sample 1 int32",
    "SymmetricalTokenDepth": "depth_increase_token 1 string; depth_decrease_token 2 string",
    "Sample": """text 1 string; sample_time_ms 2 int64; wall_time_ms 3 int64;
        sample_start_epoch_ms_utc 4 int64; num_tokens 5 int32""",
    "ModelEpochTelemetry": """timestamp_unix_epoch_ms 1 int64; epoch_num 2 int32;
        epoch_wall_time_ms 3 int64; loss 4 float""",
}
ENUMS = {"Backend": ("TENSORFLOW", "KERAS"), "NeuronType": ("LSTM", "RNN", "GRU")}


def new_message(name: str, **fields: Any) -> Any:
    descriptor = _pool().FindMessageTypeByName(f"clgen.{name}")
    return message_factory.GetMessageClass(descriptor)(**fields)


@cache
def _pool() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="clgen.proto", package="clgen", syntax="proto2")
    for name, values in ENUMS.items():
        numbered = [{"name": value, "number": number} for number, value in enumerate(values)]
        file.enum_type.add(name=name, value=numbered)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field in fields.split(";"):
            _add_field(message, *field.split())
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def _add_field(message: Any, name: str, number: str, kind: str, mark: str = "") -> None:
    label = _Field.LABEL_REPEATED if mark == "*" else _Field.LABEL_OPTIONAL
    field = message.field.add(name=name, number=int(number), label=label)
    if kind.islower():
        field.type = getattr(_Field, f"TYPE_{kind.upper()}")
    else:
        field.type = _Field.TYPE_ENUM if kind in ENUMS else _Field.TYPE_MESSAGE
        field.type_name = f".clgen.{kind}"
    if mark.isalpha():
        if not message.oneof_decl or message.oneof_decl[-1].name != mark:
            message.oneof_decl.add(name=mark)
        field.oneof_index = len(message.oneof_decl) - 1
