from gpuplatform.core.hooks import Hooks
from jobs.catalog import orgfile

hooks = Hooks(
    file_sections=[
        orgfile.CloudsSection,
        orgfile.ClustersSection,
        orgfile.ProvidersSection,
        orgfile.DatasetsSection,
    ],
)
