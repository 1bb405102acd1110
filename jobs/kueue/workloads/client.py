"""Lists Kueue's objects in a namespace. For workers only: the Kubernetes client is slow to import."""

import json
from typing import Any

PAGE_SIZE = 500
TIMEOUT_SECONDS = 15


class KubernetesError(Exception):
    """The text is for admins, and holds nothing from the kubeconfig."""


class Forbidden(KubernetesError):
    pass


def list_workloads(kubeconfig: str, context: str, namespace: str) -> list[dict[str, Any]]:
    return list_objects("Workloads", kubeconfig, context, namespace)


def list_objects(kinds: str, kubeconfig: str, context: str, namespace: str) -> list[dict[str, Any]]:
    from kubernetes import client, config
    from urllib3.exceptions import HTTPError

    settings = client.Configuration()
    settings.retries = 0
    try:
        config.load_kube_config(kubeconfig, context, settings, persist_config=False)
    except Exception:  # it raises whatever a broken file provokes, and may quote the file
        raise KubernetesError(f"{kubeconfig} is no readable kubeconfig with the context {context}.") from None
    objects: list[dict[str, Any]] = []
    bookmark = None
    try:
        with client.ApiClient(settings) as api:
            while bookmark != "":
                reply = client.CustomObjectsApi(api).list_namespaced_custom_object(
                    group="kueue.x-k8s.io",
                    version="v1beta2",
                    namespace=namespace,
                    plural=kinds.lower(),
                    limit=PAGE_SIZE,
                    _continue=bookmark,
                    _preload_content=False,
                    _request_timeout=TIMEOUT_SECONDS,
                )
                page = json.loads(reply.data)
                objects += page["items"]
                bookmark = page["metadata"].get("continue", "")
    except client.ApiException as error:
        hints = {
            401: "The kubeconfig's credentials were not accepted.",
            403: f"The kubeconfig's user may not list {kinds} in {namespace}.",
            404: "The cluster has no Kueue with the API v1beta2.",
        }
        kind = Forbidden if error.status == 403 else KubernetesError
        raise kind(hints.get(error.status, f"The cluster answered {error.status}.")) from None
    except (HTTPError, OSError, ValueError, KeyError) as error:
        raise KubernetesError(f"The cluster did not answer ({type(error).__name__}).") from None
    return objects
