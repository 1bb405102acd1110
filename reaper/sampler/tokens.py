from jobs.policy.tokens import MachineToken

VARIABLE = "GPUPLATFORM_SAMPLER_TOKEN"


class Token(MachineToken):
    variable = VARIABLE
    salt = "reaper.sampler"
