from gpuplatform.core.hooks import Hooks, NavigationItem, Panel
from reaper import advice, doctor, orgfile, waste

hooks = Hooks(
    links=[NavigationItem("Run", 60, "Idle GPUs", "reaper:idle")],
    job_panels=[Panel(20, "reaper:job-panel")],
    spend_panels=[Panel(10, "reaper:waste-panel")],
    checks={"prometheus": doctor.prometheus},
    file_sections=[orgfile.ReaperSection, orgfile.TeamRuleSection, orgfile.PrometheusSection],
    on_correction=[waste.count_again],
    measured_use=[waste.measured_use],
    idle_jobs=[advice.idle_jobs],
)
