from django.urls import path

from jobs.views import approval, job, listing, review, submit

app_name = "jobs"
urlpatterns = [
    path("", listing.job_list, name="list"),
    path("new/", submit.new, name="new"),
    path("new/review/", review.review, name="review"),
    path("<int:job_id>/", job.detail, name="detail"),
    path("<int:job_id>/status/", job.status, name="status"),
    path("<int:job_id>/log/", job.download_log, name="download-log"),
    path("<int:job_id>/log/after/<int:after>/", job.log, name="log"),
    path("<int:job_id>/stop/", job.stop, name="stop"),
    path("<int:job_id>/approval/", approval.decide, name="approval"),
    path("<int:job_id>/abandon/", job.abandon, name="abandon"),
    path("<int:job_id>/run-again/", job.run_again, name="run-again"),
]
