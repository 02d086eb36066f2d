"""Gives settings the form in which they are hashed, so that a new one orphans no stored work."""

from collections.abc import Set
from typing import Any

from progsmith.config.section import Section

# The first release hashed all of its settings, whatever their values. Never add to this table.
_ALWAYS_HASHED = {
    "Settings": """language seed device work_dir workers cluster pretrained_model corpus text
        tokens model training metrics sampling execution""",
    "CorpusSettings": """sources include_dirs include exclude licences drop_secrets git_history
        text_column defines repair whole_files keep_duplicates passes program_passes clang
        timeout_seconds""",
    "TextSettings": "suffixes check error_line timeout_seconds programs",
    "TokenSettings": """kind subwords candidates layout validation_share condense max_per_group
        max_program_tokens max_file_tokens dataset vocabulary_file separator""",
    "ModelSettings": """architecture learned_initial_state connections recurrent_dropout
        projection embedding_width size layers width context dropout""",
    "TrainingSettings": """epochs optimizer learning_rate schedule decay_per_epoch warmup_steps
        betas rho weight_decay gradient_clip batch_rows shuffle keep patience time_limit_seconds
        retries checkpoint_seconds keep_checkpoints cuda_graph""",
    "MetricsSettings": "channels every_steps previews preview_tokens",
    "SamplingSettings": """guided prompt temperature top_k top_p min_tokens max_tokens stop_pairs
        stop_length verbatim runnable like like_attempts require_compile require_initialised
        require_store require_novel require_distinct max_rewinds batch_size min_acceptance""",
    "ExecutionSettings": """device sizes runs timeout_seconds build_seconds memory_mib tolerance
        find_races attempts build_options oclgrind""",
}


def identity_of(section: Section, exclude: Set[str] = frozenset()) -> dict[str, Any]:
    """Dump settings for a digest. One that was added later counts only if it is not its default."""
    kind = type(section).__name__
    always = _ALWAYS_HASHED.get(kind, "").split()
    changed = section.model_dump(exclude_defaults=True)
    dump = {
        name: identity_of(inner) if isinstance(inner := getattr(section, name), Section) else value
        for name, value in section.model_dump(mode="json", exclude={*exclude}).items()
        if name in always or name in changed
    }
    # The first release spelled two values otherwise.
    if kind == "ExecutionSettings" and dump.get("device") == "auto":
        dump["device"] = "pocl"
    if dump.get("guidance") == "none":
        del dump["guidance"]
    return dump
