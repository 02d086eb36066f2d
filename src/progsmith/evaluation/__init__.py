"""Whether samples resemble human programs, and whether they help a predictive model."""

from progsmith.evaluation.mapping import MappingReport, evaluate_mapping
from progsmith.evaluation.report import EvaluationReport

__all__ = ["EvaluationReport", "MappingReport", "evaluate_mapping"]
