"""Defines the settings. Their docstrings become the manual's page of settings."""

from progsmith.config.corpus import CorpusSettings, Pass
from progsmith.config.execution import ExecutionSettings
from progsmith.config.metrics import MetricsSettings
from progsmith.config.model import ModelSettings
from progsmith.config.pretrained import BaseSettings, ServerSettings
from progsmith.config.sampling import SamplingSettings
from progsmith.config.settings import Settings
from progsmith.config.text import TextSettings
from progsmith.config.tokens import TokenSettings
from progsmith.config.training import TrainingSettings

__all__ = [
    "BaseSettings",
    "CorpusSettings",
    "ExecutionSettings",
    "MetricsSettings",
    "ModelSettings",
    "Pass",
    "SamplingSettings",
    "ServerSettings",
    "Settings",
    "TextSettings",
    "TokenSettings",
    "TrainingSettings",
]
