"""Django's admin, for settings that rarely change: for admins only, behind our own sign-in."""

from functools import update_wrapper
from typing import Any

from django.contrib import admin
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from gpuplatform.web.forms import OptimisticLockMixin, editing

# Libraries register pages that would hand out others' tokens and sign-ins.
HIDDEN_APPS = {"account", "auth", "knox", "socialaccount"}


class OptimisticLockAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Mixed into every page. templates/admin/change_form.html renders the hidden field."""

    def get_form(self, *args: Any, **kwargs: Any) -> Any:
        form = super().get_form(*args, **kwargs)
        return type(form.__name__, (OptimisticLockMixin, form), {})

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        row = super().get_object(request, *args, **kwargs)
        if row is None:
            return None
        with editing(request, row):  # The lock lasts as long as the view's own transaction.
            return row


class Audited(admin.ModelAdmin):  # type: ignore[type-arg]
    """Mixed into every page: changes reach our audit log too."""

    def save_model(self, request: Any, obj: Model, form: Any, change: bool) -> None:
        from gpuplatform.accounts import audit  # This module loads before the models do.

        columns = [field.name for field in obj._meta.fields if field.name in form.changed_data]
        before = audit.audited_values(obj._meta.base_manager.get(pk=obj.pk), columns) if change else {}
        super().save_model(request, obj, form, change)
        detail = audit.old_and_new(before, audit.audited_values(obj, columns))
        verb = "change" if change else "create"
        audit.audit(request.user, f"{obj._meta.model_name}.{verb}", str(obj), **detail)

    def log_deletions(self, request: Any, queryset: Any) -> Any:
        from gpuplatform.accounts.audit import audit

        for row in queryset:
            audit(request.user, f"{row._meta.model_name}.delete", str(row))
        return super().log_deletions(request, queryset)


class AdminSite(admin.AdminSite):
    site_header = site_title = "gpuplatform"
    index_title = "More settings"

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.has_module_perms("admin")

    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        guarded = super().admin_view(view, cacheable)

        def refuse_others(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            if not self.has_permission(request):
                return self.login(request)
            return guarded(request, *args, **kwargs)

        return update_wrapper(refuse_others, guarded)

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if not request.user.is_authenticated:
            return redirect_to_login(request.get_full_path())
        if not self.has_permission(request):
            raise PermissionDenied("Only admins change these settings.")
        return redirect(reverse("admin:index"))

    def password_change(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        return redirect("account_change_password")

    def register(self, model_or_iterable: Any, admin_class: Any = None, **options: Any) -> None:
        models: list[type[Model]] = (
            [model_or_iterable] if isinstance(model_or_iterable, type) else list(model_or_iterable)
        )
        shown = [model for model in models if model._meta.app_label not in HIDDEN_APPS]
        base = admin_class or admin.ModelAdmin
        audited = type(base.__name__, (Audited, OptimisticLockAdmin, base), {"__module__": base.__module__})
        super().register(shown, audited, **options)
