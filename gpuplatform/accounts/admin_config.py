from django.contrib.admin import apps


class AdminConfig(apps.AdminConfig):
    default_site = "gpuplatform.accounts.admin_site.AdminSite"
