from gpuplatform.core.hooks import Hooks, Panel

hooks = Hooks(job_panels=[Panel(90, "spec_templates:panel")])
