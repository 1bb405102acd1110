from costs.charges import commitments, orgfile
from gpuplatform.accounts.access import sees_all_costs
from gpuplatform.core.hooks import Hooks, NavigationItem, Panel
from gpuplatform.core.tasks import enqueue_on_commit


def post_soon(job_id: int) -> None:
    enqueue_on_commit("costs.tasks.post_job", job_id)


hooks = Hooks(
    links=[
        NavigationItem("Costs", 10, "Spend", "costs:organisation"),
        NavigationItem("Costs", 20, "My spend", "costs:own"),
        NavigationItem("Costs", 30, "Cost records", "costs:records"),
        NavigationItem(
            "Costs", 40, "Finance", "costs:finance", shown_to=sees_all_costs, stands_for="history"
        ),
    ],
    job_panels=[Panel(30, "costs:job-panel")],
    cluster_panels=[Panel(10, "costs:cluster-panel")],
    file_sections=[orgfile.CommitmentSection, orgfile.GlCodesSection],
    committed_clusters=[commitments.committed_today],
    on_job_change=[post_soon],
)
