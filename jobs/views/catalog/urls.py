from django.urls import path

from jobs.views.catalog import clusters, datasets, prices, providers

app_name = "catalog"
urlpatterns = [
    path("prices/", prices.prices, name="prices"),
    path("prices/refresh/", prices.refresh, name="refresh_prices"),
    path("datasets/", datasets.datasets, name="datasets"),
    path("datasets/<int:dataset_id>/replicas/new/", datasets.add_replica, name="add_replica"),
    path("datasets/<int:dataset_id>/remove/", datasets.remove, name="remove"),
    path("providers/", providers.providers, name="providers"),
    path("providers/clouds/<slug:name>/", providers.cloud, name="cloud"),
    path("providers/clusters/new/", clusters.cluster, name="new_cluster"),
    path("providers/clusters/<int:cluster_id>/", clusters.cluster, name="cluster"),
    path("providers/clusters/<int:cluster_id>/delete/", clusters.delete_cluster, name="delete_cluster"),
]
