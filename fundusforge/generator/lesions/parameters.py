"""The parameters of lesions."""

from fundusforge.generator.distributions import Parameter

LESION_PARAMETERS: dict[str, Parameter] = {}
