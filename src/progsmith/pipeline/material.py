from progsmith.pipeline.training_data import TrainingData as Material
from progsmith.pipeline.training_data import prepare

__all__ = ["Material", "prepare"]
