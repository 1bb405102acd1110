from django.apps import apps

from gpuplatform.accounts.hooks import hooks as accounts_hooks
from gpuplatform.core import hooks
from gpuplatform.demo.hooks import hooks as demo_hooks


def test_hooks_come_in_the_order_of_the_installed_apps():
    found = hooks.installed()
    assert found.index(accounts_hooks) < found.index(demo_hooks) == len(found) - 1


def test_a_librarys_module_of_the_same_name_is_passed_over():
    found = hooks.installed()
    assert hasattr(apps.get_app_config("drf_spectacular").module, "hooks")
    assert all(isinstance(each, hooks.Hooks) for each in found)


def test_panels_are_ordered_by_position():
    assert hooks.panel_routes([hooks.Panel(20, "second"), hooks.Panel(10, "first")]) == ["first", "second"]
