from django.urls import path

from reaper.views import idle, panels, rule

app_name = "reaper"
urlpatterns = [
    path("", idle.idle, name="idle"),
    path("history/", idle.history, name="history"),
    path("rule/", rule.rule, name="rule"),
    path("waste/", panels.waste_panel, name="waste-panel"),
    path("jobs/<int:job_id>/panel/", panels.job_panel, name="job-panel"),
    path("jobs/<int:job_id>/snooze/", idle.snooze, name="snooze"),
    path("jobs/<int:job_id>/end-snooze/", idle.end_snooze, name="end-snooze"),
    path("jobs/<int:job_id>/stop/", idle.stop, name="stop"),
    path("jobs/<int:job_id>/put-under-rules/", idle.put_under_rules, name="put-under-rules"),
]
