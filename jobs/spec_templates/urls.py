from django.urls import path

from jobs.spec_templates.views import sharing, templates

app_name = "spec_templates"
urlpatterns = [
    path("jobs/new/templates/", templates.templates, name="list"),
    path("jobs/new/templates/new/", templates.new, name="new"),
    path("jobs/new/templates/<int:template_id>/", templates.edit, name="edit"),
    path("jobs/new/templates/<int:template_id>/delete/", templates.delete, name="delete"),
    path("jobs/<int:job_id>/share/", sharing.share, name="share"),
    path("jobs/<int:job_id>/share/panel/", sharing.panel, name="panel"),
]
