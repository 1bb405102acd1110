from gpuplatform.core.hooks import Hooks, NavigationItem

hooks = Hooks(
    links=[NavigationItem("You", 30, "API reference", "api-docs")],
)
