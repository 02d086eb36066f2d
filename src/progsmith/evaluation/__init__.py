"""Whether generated kernels help a predictive model. It works on tables, and runs nothing."""

from progsmith.evaluation.mapping import MappingReport, evaluate_mapping

__all__ = ["MappingReport", "evaluate_mapping"]
