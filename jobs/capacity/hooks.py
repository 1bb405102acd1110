from gpuplatform.core.hooks import Hooks, NavigationItem

hooks = Hooks(links=[NavigationItem("Run", 30, "Capacity", "capacity:page")])
