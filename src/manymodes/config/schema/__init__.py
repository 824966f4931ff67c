"""Every recipe setting, with its type and default. The docstrings become docs/settings.md."""

from manymodes.config.schema.data import DataConfig, Role, Sources
from manymodes.config.schema.endpoints import STORED, ModelConfig, TeacherConfig, public_address
from manymodes.config.schema.execution import EFFICIENT_TOKENS, MOST_ROLLOUTS, GridConfig, SamplerConfig
from manymodes.config.schema.recipe import STAGES, Recipe, StageName
from manymodes.config.schema.results import EvalConfig, StylesConfig, WandbConfig
from manymodes.config.schema.section import Section
from manymodes.config.schema.training import GrpoConfig, LoraConfig, RewardConfig, TrainingConfig, TypedConfig

__all__ = [
    "EFFICIENT_TOKENS",
    "MOST_ROLLOUTS",
    "STAGES",
    "STORED",
    "DataConfig",
    "EvalConfig",
    "GridConfig",
    "GrpoConfig",
    "LoraConfig",
    "ModelConfig",
    "Recipe",
    "RewardConfig",
    "Role",
    "SamplerConfig",
    "Section",
    "Sources",
    "StageName",
    "StylesConfig",
    "TeacherConfig",
    "TrainingConfig",
    "TypedConfig",
    "WandbConfig",
    "public_address",
]
